#pragma once

#include <cfloat>

#include "convolt/recipe.hpp"
#include "ops/optim/step_state.hpp"

namespace convolt {

// The bookkeeping around the optimizer. Each operator updates its last inputs in place.

/// (values, state) -> state. Sets `overflow` if a value isn't finite. The size is a multiple of 8.
extern const OpDef find_overflow_op;

/// (state, running, pending) -> running, pending. Makes the pending statistics the running ones,
/// or after an overflow the other way round.
extern const OpDef commit_statistics_op;

/// ([losses], state) -> state. See `finish_step`. Its settings are a `LossScaling`.
extern const OpDef finish_step_op;

CONVOLT_ATTRIBUTE(LossScaling, initial, grow_every, shrink_after, growth, backoff, min)

/// Both counters count steps in a row. The scale never grows to infinity or shrinks below `min`.
CONVOLT_HOST_DEVICE inline void update_loss_scale(StepState& state, const LossScaling& scaling) {
  const double scale = state.loss_scale;
  if (state.overflow != 0) {
    state.clean_run = 0;
    if (++state.overflow_run < scaling.shrink_after) return;
    state.overflow_run = 0;
    const double floor = scaling.min < scale ? scaling.min : scale;
    const double shrunk = scale * scaling.backoff;
    state.loss_scale = static_cast<float>(shrunk > floor ? shrunk : floor);
  } else {
    state.overflow_run = 0;
    if (++state.clean_run < scaling.grow_every) return;
    state.clean_run = 0;
    const double grown = scale * scaling.growth;
    if (grown <= FLT_MAX) state.loss_scale = static_cast<float>(grown);
  }
}

/// Moves the state on to the next step, after one on `batch` examples whose losses sum to `loss`.
CONVOLT_HOST_DEVICE inline void finish_step(StepState& state, const LossScaling& scaling,
                                            double loss, int64_t batch) {
  // A skipped step did no harm, so its loss doesn't spoil the total.
  if (state.overflow == 0 || loss <= DBL_MAX) {
    state.loss_sum += loss;
    state.loss_examples += batch;
  }
  // The scale grows only between updates, so a mean of gathered gradients can't overflow.
  const bool updated = state.updates_weights();
  if (updated || state.overflow != 0) update_loss_scale(state, scaling);
  state.updates += updated ? 1 : 0;
  state.gathered = updated ? 0 : state.gathered + 1 - state.overflow;
  if (state.overflow == 0) {
    state.gathered_weight = updated ? 0 : state.gathered_weight + state.batch_weight;
  }
  state.gradient_squares = 0;
  state.skipped_steps += state.overflow;
  state.overflow = 0;
  state.cursor += batch;
  ++state.step;
  ++state.draw;
}

}  // namespace convolt
