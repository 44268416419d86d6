#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "convolt/dataset.hpp"
#include "convolt/evaluation.hpp"
#include "convolt/network.hpp"

namespace convolt {

struct TrainingProgress {
  int epoch = 0;               ///< The one under way, from 1.
  std::int64_t step = 0;       ///< Steps taken, in all epochs.
  std::int64_t last_step = 0;  ///< The step after which training stops.
  double loss = 0;             ///< The mean over this epoch so far.
  double examples_per_second = 0;
  double seconds_left = 0;
};

struct EpochResult {
  int epoch = 0;  ///< From 1.
  TrainingStatus status;
  double train_loss = 0;  ///< The mean over this epoch.
  Evaluation held_out;    ///< Of the validation split if there is one, else of the test split.
  double seconds = 0;
};

struct TrainingOptions {
  /// Gets model.yaml, weights.safetensors and metrics.csv; the last two anew after each epoch. It
  /// is made if need be, and must not hold a run already. If empty, nothing is written.
  std::filesystem::path folder;
  /// Stops after this step of the unchanged schedule.
  std::optional<std::int64_t> max_steps;
  /// Called about ten times a second, or after each step if steps take longer.
  std::function<void(const TrainingProgress&)> on_progress;
  std::function<void(const EpochResult&)> on_epoch;
};

struct TrainingResult {
  TrainingStatus status;
  double train_loss = 0;  ///< The mean over all steps; NaN if there were none.
  Evaluation test;        ///< With the final weights.
  double seconds = 0;     ///< Without compiling, tuning, and copying the data to the device.
  std::vector<EpochResult> epochs;  ///< The finished ones.
};

/// `model` made ready for `data`: it gets the data's classes, and unless it has its own, the data's
/// shape and the mean and deviation of its training images.
CONVOLT_API Model complete(Model model, const Dataset& data);

/// Trains by the recipe of the network's model. A network that has taken steps carries on from its
/// place in the schedule.
///
/// Throws `ErrorCode::diverged` once the loss or a weight isn't finite. The folder then keeps the
/// last good epoch, and is left as it was found if there was none.
CONVOLT_API TrainingResult train(Network& network, const Dataset& data,
                                 const TrainingOptions& options = {});

/// Makes and returns the first of STEM-1, STEM-2, ... that doesn't exist yet. Processes that ask at
/// the same time get different folders.
CONVOLT_API std::filesystem::path make_run_folder(const std::filesystem::path& stem);

/// Throws `ErrorCode::invalid_argument` if `train` would refuse `folder`. Asking first saves a
/// wasted load of the data.
CONVOLT_API void check_run_folder(const std::filesystem::path& folder);

}  // namespace convolt
