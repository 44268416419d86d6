#pragma once

#include <cmath>

#include "ops/optim/step_state.hpp"

// What happens to a flat run of gradients, whose size is a multiple of 8, before the optimizer.

namespace convolt {

struct BatchWeight {
  double factor = 1;
};
CONVOLT_ATTRIBUTE(BatchWeight, factor)

/// (state, [weight]) -> state. Sets `batch_weight` to the factor, times the one float32 if it is
/// given: what the batch's loss was divided by, as a share of what a usual batch's is.
extern const OpDef weigh_batch_op;

/// (gradient, gathered, state) -> gradient, gathered, in place. Adds the gradient, times its
/// batch's weight, to the float32 sum of those before it, which is free of the loss scale. In a
/// step that updates the weights, their weighted mean replaces the gradient and the sum starts
/// again. An overflow leaves both alone.
extern const OpDef accumulate_op;

template <class T>
CONVOLT_HOST_DEVICE void accumulate_gradient(const StepState& state, T& gradient, T& gathered) {
  gathered += gradient / state.loss_scale * state.batch_weight;
  if (!state.updates_weights()) return;
  gradient = gathered / static_cast<T>(state.total_weight()) * state.loss_scale;
  gathered = 0;
}

struct ClipSettings {
  double max_norm = 0;
};
CONVOLT_ATTRIBUTE(ClipSettings, max_norm)

/// (gradient, state) -> state. See `limit_norm`.
extern const OpDef clip_op;

/// Counts further gradients, whose squares sum to `squares` without the loss scale, toward the
/// step's norm, and sets `clip_factor` for all so far as PyTorch's `clip_grad_norm_` does.
CONVOLT_HOST_DEVICE inline void limit_norm(StepState& state, double squares, double max_norm) {
  if (!state.updates_weights()) return;
  state.gradient_squares += squares;
  const double factor = max_norm / (std::sqrt(state.gradient_squares) + 1e-6);
  state.clip_factor = factor > 1 ? 1 : factor;
}

}  // namespace convolt
