#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "core/fail.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {

/// A file's bytes, or the first `most` of them. Throws `ErrorCode::invalid_data`, naming the file,
/// if it is missing, a folder or not to be read by this user, and `ErrorCode::io` if reading fails.
std::string read_file(const std::filesystem::path& file, std::size_t most = std::string::npos);

/// A file's bytes, mapped if they are many, so that a parser touches only those it needs and an
/// array isn't in memory twice. Throws as `read_file` does.
class FileBytes {
 public:
  /// Mapping takes a lock that all threads share, so a photograph is quicker read, unless only a
  /// little of it is needed.
  static constexpr std::size_t usually_mapped = 16 << 20;

  explicit FileBytes(const std::filesystem::path& file, std::size_t least_mapped = usually_mapped);
  FileBytes(const FileBytes&) = delete;
  FileBytes& operator=(const FileBytes&) = delete;
  ~FileBytes();

  std::string_view view() const { return mapped_.empty() ? copy_ : mapped_; }

  /// Says that this part of the view has been read, so that it needn't stay in memory.
  void release(std::string_view part) const;

 private:
  std::string_view mapped_;
  std::string copy_;
};

/// Throws `ErrorCode::invalid_data` with "PATH: " before the message.
template <class... Args>
[[noreturn]] void reject_path(const std::filesystem::path& path, fmt::format_string<Args...> format,
                              Args&&... args) {
  fail(ErrorCode::invalid_data, "{}: {}", printable(path.native()),
       fmt::vformat(format, fmt::make_format_args(args...)));
}

/// What `action` returns. If it throws, the message gets the name of `file` before it.
template <class Action>
auto in_file(const std::filesystem::path& file, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail_in(printable(file.native()), error);
  }
}

/// What `parse` makes of a file's bytes, which last only for that call. Errors name the file.
template <class Parser>
auto parse_file(const std::filesystem::path& file, const Parser& parse) {
  const FileBytes bytes(file);
  return in_file(file, [&] { return parse(bytes.view()); });
}

/// Writes `parts` to a temporary file beside `file`, syncs it and renames it, so that a crash or a
/// full disk leaves the old file whole. Throws `ErrorCode::io`.
void replace_file(const std::filesystem::path& file, std::span<const std::string_view> parts);

inline void replace_file(const std::filesystem::path& file, std::string_view contents) {
  replace_file(file, std::span(&contents, 1));
}

/// The same without waiting for the disk, for one of many results that are easily made again.
void replace_file_unsynced(const std::filesystem::path& file, std::string_view contents);

/// The path of a hidden file that `remove_temporary_files` deletes.
std::filesystem::path temporary_file(const std::filesystem::path& folder, std::string_view name);

/// Deletes those in `folder`, such as `replace_file` leaves when its process is killed. No other
/// process may be writing there.
void remove_temporary_files(const std::filesystem::path& folder);

}  // namespace convolt
