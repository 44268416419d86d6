#pragma once

#include <future>

#include "data/training_record.hpp"
#include "train/run/folder_lock.hpp"
#include "train/run/history.hpp"
#include "train/run/run_identity.hpp"

namespace convolt {

/// The files of one training run, each replaced in one step.
///
/// The checkpoint is written first, and the others follow from it. Only the weights of an earlier
/// best epoch don't, so they wait under another name until it is written. Wherever a process dies,
/// resuming can thus make the files agree again. If the folder is renamed, the run follows it. If
/// it is removed, the run goes on in a new one beside it, since another run may have taken its
/// name.
class RunFolder {
 public:
  /// Locks `path`, and writes the model unless there is a checkpoint to `resume`. Throws as
  /// `check_run_folder` does, or if another run is using it. `model` must outlive this object.
  RunFolder(const std::filesystem::path& path, const Model& model, const Dataset& data,
            bool resume);

  /// Waits for the last save. If there is neither a checkpoint nor a result then, it leaves the
  /// folder as it was found, so that the same command can be tried again.
  ~RunFolder();

  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;

  /// Puts the checkpoint into `network`, if there is one.
  std::optional<History> resume(Network& network);

  /// What the resumed run has trained on, as far as the folder tells.
  TrainingRecord record() const;

  /// Writes the record of the network's provenance, and all that follows from a `resumed`
  /// checkpoint.
  void begin(Network& network, const Dataset& data, const std::optional<History>& resumed);

  /// Starts writing a snapshot of the network at this step, beside the training that goes on. An
  /// `earlier_best` is that of a best epoch which wasn't saved. First does `finish_saving`.
  void save(TensorArchive snapshot, const History& history, std::int64_t step,
            std::optional<TensorArchive> earlier_best);

  /// Writes the metrics and an `earlier_best` of a run that can have no further checkpoint. The
  /// last checkpoint's best epoch is set aside for resuming. First does `finish_saving`.
  void save_scores(const History& history, const std::optional<TensorArchive>& earlier_best);

  /// Lets the next checkpoint be resumed after the user has replaced a damaged file.
  void expect_mended_files() { identity_.expect_mended_files(); }

  /// Waits for the last save, and throws if that failed.
  void finish_saving();

  /// Calls `action` with a path that leads into the folder, and again if that is removed meanwhile.
  /// No save may be under way, here and in `name`.
  void write(const std::function<void(const std::filesystem::path&)>& action);

  /// What the folder is called now.
  std::filesystem::path name() const { return lock_->name(); }

 private:
  void write_weights(const std::filesystem::path& file, const TensorArchive& checkpoint) const;
  void write_from(const std::filesystem::path& folder, const TensorArchive& checkpoint,
                  const History& history, std::int64_t step) const;
  void write_missing_files(const std::filesystem::path& folder) const;
  void give_up() noexcept;

  Model model_;
  std::string model_text_;
  const char* held_out_;  ///< The name of the split that is scored after an epoch.
  RunIdentity identity_;
  RecordFile record_;
  TensorArchive::Metadata metadata_;  ///< Of the weights.
  bool is_new_ = false;
  std::unique_ptr<FolderLock> lock_;
  std::future<void> saving_;
};

}  // namespace convolt
