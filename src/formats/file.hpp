#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

namespace convolt {

/// A file's bytes. Throws `ErrorCode::invalid_data`, naming the file, if it is missing, a folder
/// or not to be read by this user, and `ErrorCode::io` if reading fails.
std::string read_file(const std::filesystem::path& file);

/// Writes `parts` to a temporary file beside `file`, syncs it and renames it, so that a crash or a
/// full disk leaves the old file whole. Throws `ErrorCode::io`.
void replace_file(const std::filesystem::path& file, std::span<const std::string_view> parts);

inline void replace_file(const std::filesystem::path& file, std::string_view contents) {
  replace_file(file, std::span(&contents, 1));
}

}  // namespace convolt
