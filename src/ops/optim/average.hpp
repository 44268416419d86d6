#pragma once

#include "ops/optim/step_state.hpp"

// An exponential moving average of a flat run of float32 weights.

namespace convolt {

namespace buffer {
inline constexpr const char* average = "average";
}

struct AverageSettings {
  double decay = 0;

  /// How far this step moves the average toward the weights. The decay rises from 0, so that a
  /// short run soon forgets where it began.
  CONVOLT_HOST_DEVICE float rate(const StepState& state) const {
    const double rising = static_cast<double>(state.updates) / (state.updates + 9.0);
    return state.updates_weights() ? static_cast<float>(1 - (rising < decay ? rising : decay)) : 0;
  }
};
CONVOLT_ATTRIBUTE(AverageSettings, decay)

/// (average, weights, state, ...) -> average, in place. It doesn't read any further inputs.
extern const OpDef average_op;

/// (weights, average) -> weights, average, [copy]. Swaps the two in place. The copy, which may have
/// any floating type, gets the new weights too.
extern const OpDef swap_average_op;

}  // namespace convolt
