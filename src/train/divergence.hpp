#pragma once

#include "convolt/evaluation.hpp"
#include "train/run/history.hpp"

namespace convolt {

/// Throws `ErrorCode::diverged`, with the step and the likely cause, once a run is beyond saving.
class DivergenceWatch {
 public:
  explicit DivergenceWatch(Network& network);

  /// Looks at the steps since the last call, which added this to the loss.
  void check_steps(const LossTotal& added);

  /// Whether the last steps gave no cause for doubt, so that their weights are worth saving.
  bool has_finite_loss() const { return steps_without_loss_ == 0; }

  /// A step's loss is taken before its update, so the last update has to be checked by itself
  /// before its weights may replace good ones.
  void check_score(const Evaluation& held_out) const;
  void check_weights(const TensorArchive& snapshot) const;

  /// A run can also go wrong with finite numbers, which shows once it has ended. `last_loss` is the
  /// mean training loss of its last epoch.
  void check_ending(Ending ending, const History& history, double last_loss,
                    const Dataset& data) const;

 private:
  [[noreturn]] void fail_because(const std::string& symptom) const;

  Network& network_;
  const LossScaling scaling_;
  TrainingStatus last_;
  std::int64_t steps_without_loss_ = 0;
  std::int64_t steps_stuck_ = 0;  ///< Skipped in a row, with a loss scale that no longer falls.
};

}  // namespace convolt
