#pragma once

#include <future>

#include "train/folder_lock.hpp"
#include "train/history.hpp"
#include "train/run_identity.hpp"

namespace convolt {

/// The files of one training run, each replaced in one step.
///
/// The checkpoint is written first, and the others follow from it. So wherever a process dies,
/// resuming can make them agree again.
class RunFolder {
 public:
  /// Locks `path`, and writes the model unless there is a checkpoint to `resume`. Throws as
  /// `check_run_folder` does, or if another run is using it. `model` must outlive this object.
  RunFolder(std::filesystem::path path, const Model& model, const Dataset& data, bool resume);

  /// Waits for the last save. If there is no checkpoint then, it leaves the folder as it was found,
  /// so that the same command can be tried again.
  ~RunFolder();

  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  /// Puts the checkpoint into `network`, if there is one.
  std::optional<History> resume(Network& network);

  /// Starts writing a snapshot of the network at this step, beside the training that goes on.
  /// First does `finish_saving`.
  void save(TensorArchive snapshot, const History& history, std::int64_t step);

  /// Lets the next checkpoint be resumed after the user has replaced a damaged file.
  void expect_mended_files() { identity_.expect_mended_files(); }

  /// Waits for the last save, and throws if that failed.
  void finish_saving();

 private:
  void write_from(const TensorArchive& checkpoint, const History& history, std::int64_t step) const;
  void give_up() noexcept;

  std::filesystem::path path_;
  std::string model_text_;
  const char* held_out_;  ///< The name of the split that is scored after an epoch.
  RunIdentity identity_;
  bool is_new_ = false;
  std::optional<FolderLock> lock_;
  std::future<void> saving_;
};

}  // namespace convolt
