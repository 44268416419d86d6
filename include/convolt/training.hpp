#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "convolt/communicator.hpp"
#include "convolt/dataset.hpp"
#include "convolt/evaluation.hpp"
#include "convolt/network.hpp"

namespace convolt {

/// Where a run stands, for a progress bar.
struct TrainingProgress {
  int epoch = 0;                   ///< The one under way, from 1.
  std::int64_t step = 0;           ///< Steps taken, in all epochs.
  std::int64_t last_step = 0;      ///< The step after which training stops.
  double loss = 0;                 ///< The mean over this epoch so far.
  double examples_per_second = 0;  ///< The mean since the call began.
  double seconds_left = 0;         ///< An estimate, up to `last_step`.
};

/// A finished epoch: a row of metrics.csv.
struct EpochResult {
  int epoch = 0;  ///< From 1.
  TrainingStatus status;
  double train_loss = 0;  ///< The mean over this epoch.
  /// Of the validation split if there is one, else of the test split. It has no examples after an
  /// epoch that the recipe's `evaluate_every` leaves out.
  Evaluation held_out;
  double seconds = 0;  ///< With its scoring.
};

/// What a run does besides following the recipe. Callbacks come on the calling thread.
struct TrainingOptions {
  /// The run folder; docs/reference/runs.md lists its files. It is made if need be, and must not
  /// hold a run already, unless that is resumed. If empty, nothing is written.
  std::filesystem::path folder;
  /// Carries on from the folder's checkpoint, which replaces the network's weights and state. If
  /// there is none yet, the run starts from the beginning.
  bool resume = false;
  /// Stops after this step of the unchanged schedule.
  std::optional<std::int64_t> max_steps;
  /// Stops once the held-out score hasn't improved for this many epochs. 0: never, unless the run
  /// that is resumed was given a patience.
  int patience = 0;
  /// Also saves within an epoch, this long after the last checkpoint. 0: never.
  double checkpoint_seconds = 600;

  /// Asked as often as `on_progress` is called. Once it says so, the run is saved and ends.
  std::function<bool()> should_stop;
  /// Told the step of the checkpoint that is resumed.
  std::function<void(std::int64_t)> on_resume;
  /// Called about ten times a second, or after each step if steps take longer.
  std::function<void(const TrainingProgress&)> on_progress;
  /// Called after each epoch, once it has been scored.
  std::function<void(const EpochResult&)> on_epoch;

  /// Ranks that share each batch. All call `train` with the same model, data and limits, start from
  /// the network of rank 0, and end with the same weights. Only rank 0 uses `folder` and `resume`,
  /// and any rank's `should_stop` stops them all.
  Communicator ranks;
};

/// Why a run ended. Only a run folder tells of one that `diverged`, since `train` then throws.
enum class Ending { finished, max_steps, early_stopping, interrupted, diverged };

/// Counts, means and times cover the whole run, with the parts before it was resumed.
struct TrainingResult {
  TrainingStatus status;
  double train_loss = 0;  ///< The mean over all steps; NaN if there were none.
  Evaluation test;        ///< With the final weights. An interrupted run isn't scored.
  double seconds = 0;     ///< Without compiling, tuning, and copying the data to the device.
  std::vector<EpochResult> epochs;  ///< The finished ones.
  /// The epoch with the highest held-out main score, and of those the lowest loss. It was selected
  /// on that score, which therefore flatters it.
  std::optional<EpochResult> best;
  Ending ending = Ending::finished;
  /// The share of this call's steps' time that went on waiting for streamed images.
  double loading_share = 0;
  /// How many test examples were also trained on, by this run or by one that it started from.
  std::optional<std::int64_t> test_overlap;
  /// Where the run lies now. That is the folder asked for, unless it was renamed or removed.
  std::filesystem::path folder;
};

/// `options` with what `model` decides: its input and crop, the order of its classes, the seed
/// that picks a held-out tenth, whether its loss takes targets, and what its weights were trained
/// on.
CONVOLT_API DataOptions data_options(const Model& model, DataOptions options = {});

/// `model` with the task that the data was read for, unless it has another task or loss.
CONVOLT_API Model for_task_of(Model model, const Dataset& data);

/// `model` made ready for `data`: it gets that task, the data's classes (with targets, one for each
/// of their channels), and unless it has its own, the data's shape and the mean and deviation of
/// its training images. A backbone's learning rate is limited to the recipe's. Throws
/// `ErrorCode::invalid_data` for data from which nothing can be learnt.
CONVOLT_API Model complete(Model model, const Dataset& data);

/// Trains by the recipe of the network's model. A network that has taken steps carries on from its
/// place in the schedule.
///
/// Throws `ErrorCode::diverged` if the run diverges; docs/reference/runs.md says when. The folder
/// then keeps its last checkpoint, if there was one, and gets a result.json that says so. Resuming
/// throws `ErrorCode::invalid_argument` for another model or other data, naming the difference, and
/// `ErrorCode::invalid_data` for a damaged checkpoint.
CONVOLT_API TrainingResult train(Network& network, const Dataset& data,
                                 const TrainingOptions& options = {});

/// Makes and returns the first of STEM-1, STEM-2, ... that doesn't exist yet. Processes that ask at
/// the same time get different folders.
CONVOLT_API std::filesystem::path make_run_folder(const std::filesystem::path& stem);

/// Throws `ErrorCode::invalid_argument` if `train` would refuse `folder`. Asking first saves a
/// wasted load of the data.
CONVOLT_API void check_run_folder(const std::filesystem::path& folder, bool resume = false);

/// Whether resuming would find something to carry on from.
CONVOLT_API bool has_checkpoint(const std::filesystem::path& folder);

}  // namespace convolt
