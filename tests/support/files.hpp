#pragma once

#include <filesystem>
#include <string_view>

namespace convolt::test {

/// The checkout, for models and fixtures.
std::filesystem::path source_dir();

/// The build folder, whose bin/ holds the command and the examples.
std::filesystem::path binary_dir();

/// A new, empty folder, removed with all that it holds at the end of the scope.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path operator/(const std::filesystem::path& name) const { return path_ / name; }

  /// Writes a file, making the folders on its way, and returns its path.
  std::filesystem::path write(const std::filesystem::path& name, std::string_view contents) const;

 private:
  std::filesystem::path path_;
};

}  // namespace convolt::test
