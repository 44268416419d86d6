#pragma once

#include "ops/nn/window.hpp"

namespace convolt {

/// (x, bias) -> x with the bias added to each channel.
extern const OpDef add_bias_op;

/// For a library that derives a convolution's outputs from its padding: the padding after each axis
/// that gives those of `window`. It is less than the window's own where that stops short, and may
/// then be negative.
Ints implied_after(const Window& window);

}  // namespace convolt
