#pragma once

#include <filesystem>

namespace convolt {

/// The sole right to write a folder, among all processes and threads that ask for it. The system
/// releases it when its process dies, so a killed run leaves nothing to clean up.
class FolderLock {
 public:
  /// Throws `ErrorCode::invalid_argument` if another has it.
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::filesystem::path file_;
  int descriptor_ = -1;
};

/// Throws `ErrorCode::io` for a full or failing disk, and else `ErrorCode::invalid_argument`.
[[noreturn]] void fail_to_write_run(const std::filesystem::path& folder,
                                    const std::error_code& error);

}  // namespace convolt
