#pragma once

#include "ops/optim/step_state.hpp"

// Operators that no layer uses: they serve the operators on a caller's own memory. Their tensors
// need only be aligned to their elements.

namespace convolt {

struct BlendSettings {
  double alpha = 1;
  double beta = 0;
};
CONVOLT_ATTRIBUTE(BlendSettings, alpha, beta)

/// (x, y) -> y = alpha × x + beta × y. With a beta of 0, y isn't read.
extern const OpDef blend_op;

/// (state) -> state, with the counter of its random numbers moved on.
extern const OpDef advance_draw_op;

/// A part of a tensor, anywhere in the device's memory.
struct Stretch {
  static constexpr int32_t most_bytes = 1 << 16;

  void* data;
  int32_t size;
  DType dtype;
};

/// (stretches, state) -> state. Divides the stretches by the loss scale, and sets `overflow` if a
/// result isn't finite.
extern const OpDef unscale_op;

/// (stretches, state) -> nothing but the stretches, which become zeros if `overflow` is set.
extern const OpDef zero_on_overflow_op;

/// (state) -> state. See `update_loss_scale`.
extern const OpDef update_scale_op;

}  // namespace convolt
