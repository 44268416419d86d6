#include "runtime/tuning_cache.hpp"

#include <cstdlib>
#include <fstream>
#include <utility>

namespace convolt {

namespace fs = std::filesystem;

fs::path TuningCache::default_file() {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return fs::path(value == nullptr ? "" : value);
  };
  fs::path base = variable("XDG_CACHE_HOME");
  if (base.empty() && !variable("HOME").empty()) base = variable("HOME") / ".cache";
  return base.empty() ? base : base / "convolt" / "tuning.tsv";
}

TuningCache::TuningCache(fs::path file) : file_(std::move(file)) {}

std::optional<std::string> TuningCache::find(const std::string& key) {
  load();
  const auto found = choices_.find(key);
  if (found == choices_.end()) return {};
  return found->second;
}

void TuningCache::store(const std::string& key, const std::string& choice) {
  load();
  choices_[key] = choice;
  std::error_code ignored;
  fs::create_directories(file_.parent_path(), ignored);
  // One write, so that lines of two processes don't mix; the newline first, to end a torn line.
  std::ofstream(file_, std::ios::app) << '\n' + key + '\t' + choice;
}

void TuningCache::load() {
  std::error_code ignored;
  if (std::exchange(loaded_, true) || !fs::is_regular_file(file_, ignored)) return;
  std::ifstream stream(file_);
  for (std::string line; std::getline(stream, line);) {
    const std::size_t tab = line.find('\t');
    if (tab != std::string::npos) choices_[line.substr(0, tab)] = line.substr(tab + 1);
  }
}

}  // namespace convolt
