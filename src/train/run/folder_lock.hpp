#pragma once

#include <filesystem>

namespace convolt {

/// The sole right to write a folder, among all processes and threads that ask for it. The system
/// releases it when its process dies, so a killed run leaves nothing to clean up.
class FolderLock {
 public:
  /// Throws `ErrorCode::invalid_argument` if another has it.
  explicit FolderLock(std::filesystem::path folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// A path that leads to this very folder, even after another has taken its name.
  std::filesystem::path handle() const;

  /// What the folder is called now.
  std::filesystem::path name() const;

  /// False once the folder, or the lock in it, has been removed.
  bool is_held() const;

 private:
  std::filesystem::path name_;
  int folder_ = -1;
  int file_ = -1;
};

/// Throws `ErrorCode::io` for a full or failing disk, and else `ErrorCode::invalid_argument`.
[[noreturn]] void fail_to_write_run(const std::filesystem::path& folder,
                                    const std::error_code& error);

}  // namespace convolt
