#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace convolt {

/// Compiled kernels on disk, a file for each. Nothing here fails, since a missing, damaged or
/// unwritable cache only costs time.
class BinaryCache {
 public:
  /// Beside the tuner's choices; empty if those have no place.
  static std::filesystem::path default_folder();

  explicit BinaryCache(std::filesystem::path folder = default_folder())
      : folder_(std::move(folder)) {}

  /// `key` is all that the code depends on.
  std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& code) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace convolt
