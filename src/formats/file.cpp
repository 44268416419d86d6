#include "formats/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>

#include "core/host_memory.hpp"
#include "core/pages.hpp"
#include "core/text.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_read(const fs::path& file, int error) {
  const bool mistake = error == ENOENT || error == ENOTDIR || error == EISDIR || error == EACCES ||
                       error == ELOOP || error == ENAMETOOLONG;
  fail(mistake ? ErrorCode::invalid_data : ErrorCode::io, "{}: can't be read: {}",
       printable(file.native()), std::generic_category().message(error));
}

[[noreturn]] void fail_to_write(const fs::path& file, int error) {
  fail(ErrorCode::io, "{}: can't be written: {}", printable(file.native()),
       std::generic_category().message(error));
}

class Descriptor {
 public:
  Descriptor(const fs::path& file, int flags) : fd_(open(file.c_str(), flags | O_CLOEXEC, 0666)) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() {
    if (fd_ >= 0) close(fd_);
  }

  int get() const { return fd_; }

 private:
  int fd_;
};

/// 0 for a pipe, and for the kernel's files, which tell their size only by ending.
std::size_t size_to_read(const Descriptor& source, const fs::path& file) {
  struct stat status {};
  if (source.get() < 0 || fstat(source.get(), &status) != 0) fail_to_read(file, errno);
  if (S_ISDIR(status.st_mode)) fail_to_read(file, EISDIR);
  return static_cast<std::size_t>(status.st_size);
}

void make_room(std::string& bytes, std::size_t size, const fs::path& file) {
  if (size > static_cast<std::size_t>(host_memory_bytes() / 2)) {
    fail(ErrorCode::out_of_memory, "{}: too large to read on a machine with {} of memory",
         printable(file.native()), format_bytes(host_memory_bytes()));
  }
  bytes.resize(size);
}

std::string read_all(const Descriptor& source, const fs::path& file, std::size_t size,
                     std::size_t most) {
  if (size > 0) most = std::min(most, size);
  std::string bytes;
  std::size_t filled = 0;
  while (filled < most) {
    if (filled == bytes.size()) {
      make_room(bytes, std::min(most, size > 0 ? size : 2 * filled + 4096), file);
    }
    const ssize_t count = read(source.get(), bytes.data() + filled, bytes.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_to_read(file, errno);
    if (count > 0) filled += count;
  }
  bytes.resize(filled);
  return bytes;
}

/// Returns false, with `errno` set, if it fails.
bool write_all(const Descriptor& target, std::span<const std::string_view> parts) {
  if (target.get() < 0) return false;
  for (std::string_view part : parts) {
    while (!part.empty()) {
      const ssize_t count = write(target.get(), part.data(), part.size());
      if (count < 0 && errno != EINTR) return false;
      if (count > 0) part.remove_prefix(count);
    }
  }
  return true;
}

void replace_regular_file(const fs::path& file, std::span<const std::string_view> parts,
                          bool syncs) {
  static std::atomic<unsigned> serial;
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  const fs::path temporary = temporary_file(folder, fmt::format("{}-{}", getpid(), serial++));
  const Descriptor target(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW);
  if (!write_all(target, parts) || (syncs && fsync(target.get()) != 0) ||
      rename(temporary.c_str(), file.c_str()) != 0) {
    const int error = errno;
    unlink(temporary.c_str());
    fail_to_write(file, error);
  }
  // Makes the new name last through a power cut. Not every file system can, and that is no failure.
  if (syncs) fsync(Descriptor(folder, O_RDONLY | O_DIRECTORY).get());
}

void replace_any_file(const fs::path& file, std::span<const std::string_view> parts, bool syncs) {
  // Renaming would put a plain file in the place of a pipe, a device or a link.
  std::error_code error;
  if (fs::is_other(file, error)) {
    const Descriptor target(file, O_WRONLY);
    if (!write_all(target, parts)) fail_to_write(file, errno);
    return;
  }
  const fs::path linked = fs::is_symlink(file, error) ? fs::canonical(file, error) : fs::path();
  replace_regular_file(linked.empty() ? file : linked, parts, syncs);
}

}  // namespace

std::string read_file(const fs::path& file, std::size_t most) {
  const Descriptor source(file, O_RDONLY);
  return read_all(source, file, size_to_read(source, file), most);
}

FileBytes::FileBytes(const fs::path& file, std::size_t least_mapped) {
  const Descriptor source(file, O_RDONLY);
  const std::size_t size = size_to_read(source, file);
  void* mapping = size < least_mapped
                      ? MAP_FAILED
                      : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, source.get(), 0);
  if (mapping == MAP_FAILED) {
    copy_ = read_all(source, file, size, std::string::npos);
  } else {
    mapped_ = {static_cast<const char*>(mapping), size};
  }
}

FileBytes::~FileBytes() {
  if (!mapped_.empty()) munmap(const_cast<char*>(mapped_.data()), mapped_.size());
}

void FileBytes::release(std::string_view part) const {
  if (!mapped_.empty()) discard_pages(part.data(), part.size());
}

void replace_file(const fs::path& file, std::span<const std::string_view> parts) {
  replace_any_file(file, parts, true);
}

void replace_file_unsynced(const fs::path& file, std::string_view contents) {
  replace_any_file(file, std::span(&contents, 1), false);
}

fs::path temporary_file(const fs::path& folder, std::string_view name) {
  return folder / fmt::format(".convolt-{}.tmp", name);
}

void remove_temporary_files(const fs::path& folder) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const fs::path& file = entry.path();
    if (file.filename().native().starts_with(".convolt-") && file.extension() == ".tmp") {
      fs::remove(file, ignored);
    }
  }
}

}  // namespace convolt
