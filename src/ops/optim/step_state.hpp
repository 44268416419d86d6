#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Everything that changes from one training step to the next, apart from the parameters. It lives
/// on the device, because a recorded step has frozen every host value.
struct StepState {
  uint64_t seed = 0;
  uint64_t draw = 0;  ///< Counts forward passes in training: the counter of their random numbers.

  int64_t step = 0;
  int64_t skipped_steps = 0;
  int64_t total_steps = 0;  ///< 0 if unknown, which holds the rate constant.
  int64_t steps_per_epoch = 0;
  double learning_rate = 0;  ///< Before the schedule.

  int64_t cursor = 0;  ///< Where the next batch starts in the order of the examples.
  double loss_sum = 0;
  int64_t loss_examples = 0;

  float loss_scale = 1;
  int32_t clean_run = 0;  ///< Steps in a row without an overflow, since the scale last grew.
  int32_t overflow_run = 0;
  int32_t overflow = 0;  ///< Set while the update of this step has to be skipped.

  int64_t updates = 0;          ///< Steps that changed the weights.
  int32_t accumulate = 1;       ///< The batches that make one update.
  int32_t gathered = 0;         ///< Those whose gradients wait for the next one.
  double gradient_squares = 0;  ///< Summed during an update that clips.
  double clip_factor = 1;
  float batch_weight = 1;     ///< This batch's share in the next update; see `weigh_batch_op`.
  float gathered_weight = 0;  ///< The sum of the shares of those that wait.

  /// Whether this step changes the weights. A run's last one doesn't wait for more batches.
  CONVOLT_HOST_DEVICE bool updates_weights() const {
    return overflow == 0 && (gathered + 1 >= accumulate || step + 1 == total_steps);
  }

  /// What the weighted sum of the gathered gradients and this step's is divided by.
  CONVOLT_HOST_DEVICE float total_weight() const {
    const float total = gathered_weight + batch_weight;
    return total > 0 ? total : 1;
  }

  /// What turns a stored gradient into the one that the optimizer takes.
  CONVOLT_HOST_DEVICE float gradient_factor() const {
    return static_cast<float>(clip_factor) / loss_scale;
  }
};

inline constexpr const char* state_binding = ":state";

inline TensorType state_type() { return {DType::u8, {sizeof(StepState)}}; }

inline ValueId state_of(Graph& graph) { return graph.bound(state_binding, state_type()); }

}  // namespace convolt
