#pragma once

#include "convolt/evaluation.hpp"
#include "network/resident_training.hpp"

namespace convolt {

/// Throws `ErrorCode::diverged`, with the step and the likely cause, once a run is beyond saving.
class DivergenceWatch {
 public:
  explicit DivergenceWatch(Network& network) : network_(network) {}

  /// Looks at what the last `steps` steps added to the loss.
  void check_steps(const LossTotal& added, std::int64_t steps);

  /// A step's loss is taken before its update, so the last update has to be checked by itself
  /// before its weights may replace good ones.
  void check_weights(const Evaluation& held_out) const;

 private:
  [[noreturn]] void fail_because(const std::string& symptom) const;

  Network& network_;
  std::int64_t steps_without_loss_ = 0;
};

}  // namespace convolt
