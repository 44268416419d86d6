#include "train/run/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/fail.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

// It is a file that is locked, since NFS shares no lock on a folder.
constexpr const char* lock_name = ".lock";

bool is_named(int descriptor, int folder, const char* name) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && fstatat(folder, name, &named, 0) == 0 &&
         opened.st_ino == named.st_ino && opened.st_dev == named.st_dev;
}

}  // namespace

FolderLock::FolderLock(fs::path folder)
    : name_(std::move(folder)), folder_(open(name_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC)) {
  if (folder_ < 0) fail_to_write_run(name_, {errno, std::generic_category()});
  for (;; close(file_)) {
    file_ = openat(folder_, lock_name, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (file_ < 0) {
      const std::error_code error(errno, std::generic_category());
      close(folder_);
      fail_to_write_run(name_, error);
    }
    // A file system without locks fails in other ways, and is no reason not to train.
    if (flock(file_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(file_);
      close(folder_);
      fail(ErrorCode::invalid_argument,
           "{} is in use by another run; wait for it to end, or choose another folder",
           name_.string());
    }
    // The last holder may have removed the file between our opening and locking it.
    if (is_held()) return;
  }
}

FolderLock::~FolderLock() {
  if (is_held()) unlinkat(folder_, lock_name, 0);
  close(file_);
  close(folder_);
}

fs::path FolderLock::handle() const { return fmt::format("/proc/self/fd/{}", folder_); }

fs::path FolderLock::name() const {
  if (is_named(folder_, AT_FDCWD, name_.c_str())) return name_;
  std::error_code error;
  const fs::path moved = fs::canonical(handle(), error);
  return error ? name_ : moved;
}

bool FolderLock::is_held() const { return is_named(file_, folder_, lock_name); }

void fail_to_write_run(const std::filesystem::path& folder, const std::error_code& error) {
  const bool disk = error.value() == ENOSPC || error.value() == EDQUOT || error.value() == EIO;
  fail(disk ? ErrorCode::io : ErrorCode::invalid_argument, "can't write a run to {}: {}",
       folder.string(), error.message());
}

}  // namespace convolt
