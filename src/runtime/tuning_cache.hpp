#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>

namespace convolt {

/// The tuner's choices on disk: a line for each, "KEY<tab>CHOICE", to which processes only append.
/// Nothing here fails, since a missing, damaged or unwritable cache only costs time.
class TuningCache {
 public:
  /// Under XDG_CACHE_HOME, else ~/.cache; empty if there is neither.
  static std::filesystem::path default_file();

  explicit TuningCache(std::filesystem::path file = default_file());

  /// The caller has to check that the choice is still on offer.
  std::optional<std::string> find(const std::string& key);
  void store(const std::string& key, const std::string& choice);

 private:
  void load();

  std::filesystem::path file_;
  bool loaded_ = false;
  std::unordered_map<std::string, std::string> choices_;
};

}  // namespace convolt
