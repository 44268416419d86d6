#pragma once

#include <filesystem>
#include <set>
#include <string>

namespace convolt::cli {

/// Knows which files in a folder are results that nobody has changed since, and so may be replaced.
/// Any other file may be a user's own mask or photo. The list is a hidden file in that folder.
class ResultLedger {
 public:
  explicit ResultLedger(const std::filesystem::path& folder);

  /// Throws `ErrorCode::invalid_argument` if `file` exists and is no such result.
  void expect_replaceable(const std::filesystem::path& file) const;

  /// After `file` has been written.
  void add(const std::filesystem::path& file) const;

 private:
  std::filesystem::path list_;
  std::set<std::string> stamps_;
};

}  // namespace convolt::cli
