#include "result_ledger.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <fstream>

#include "convolt/error.hpp"

namespace convolt::cli {
namespace {

/// It changes whenever the file is written. Empty if there is no file.
std::string stamp_of(const std::filesystem::path& file) {
  struct stat facts {};
  if (stat(file.c_str(), &facts) != 0 || !S_ISREG(facts.st_mode)) return {};
  return fmt::format("{} {} {}.{}", facts.st_ino, facts.st_size, facts.st_mtim.tv_sec,
                     facts.st_mtim.tv_nsec);
}

}  // namespace

ResultLedger::ResultLedger(const std::filesystem::path& folder)
    : list_(folder / ".convolt-results") {
  std::ifstream lines(list_);
  for (std::string stamp; std::getline(lines, stamp);) stamps_.insert(stamp);
}

void ResultLedger::expect_replaceable(const std::filesystem::path& file) const {
  const std::string stamp = stamp_of(file);
  if (stamp.empty() || stamps_.contains(stamp)) return;
  throw Error(ErrorCode::invalid_argument,
              "can't write " + file.string() +
                  ": a file of that name exists, and isn't an untouched result of 'predict'; move "
                  "it, or give --out another folder");
}

// A line that can't be written only means that the file won't be replaced.
void ResultLedger::add(const std::filesystem::path& file) const {
  std::ofstream(list_, std::ios::app) << stamp_of(file) << '\n';
}

}  // namespace convolt::cli
