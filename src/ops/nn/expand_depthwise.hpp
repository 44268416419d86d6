#pragma once

#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"

namespace convolt {

struct ExpansionSettings {
  Activation activation;
};
CONVOLT_ATTRIBUTE(ExpansionSettings, activation)

/// From fusion, in inference: a 1 × 1 convolution that widens x, with its bias and its activation,
/// and then a depthwise one. The wide tensor between them is never stored. The operands and the
/// settings are the depthwise convolution's, with the expansion's added.
extern const OpDef expand_depthwise_op;

struct ExpandDepthwise {
  enum Input { x, weight, bias, no_residual, expansion_weight, expansion_bias };

  Convolution expansion;
  Convolution depthwise;

  static ExpandDepthwise of(const Problem& problem);

  /// Whether a thread's registers can hold the weights of both, for a few channels.
  bool fits_registers() const;
};

}  // namespace convolt
