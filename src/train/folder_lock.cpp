#include "train/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "core/fail.hpp"

namespace convolt {
namespace {

bool is_still_named(int descriptor, const std::filesystem::path& file) {
  struct stat opened {};
  struct stat named {};
  return fstat(descriptor, &opened) == 0 && stat(file.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

}  // namespace

// It is a file that is locked, since NFS shares no lock on a folder.
FolderLock::FolderLock(const std::filesystem::path& folder) : file_(folder / ".lock") {
  for (;; close(descriptor_)) {
    descriptor_ = open(file_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
    if (descriptor_ < 0) fail_to_write_run(folder, {errno, std::generic_category()});
    // A file system without locks fails in other ways, and is no reason not to train.
    if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      close(descriptor_);
      fail(ErrorCode::invalid_argument,
           "{} is in use by another run; wait for it to end, or choose another folder",
           folder.string());
    }
    // The last holder may have removed the file between our opening and locking it.
    if (is_still_named(descriptor_, file_)) return;
  }
}

FolderLock::~FolderLock() {
  unlink(file_.c_str());
  close(descriptor_);
}

void fail_to_write_run(const std::filesystem::path& folder, const std::error_code& error) {
  const bool disk = error.value() == ENOSPC || error.value() == EDQUOT || error.value() == EIO;
  fail(disk ? ErrorCode::io : ErrorCode::invalid_argument, "can't write a run to {}: {}",
       folder.string(), error.message());
}

}  // namespace convolt
