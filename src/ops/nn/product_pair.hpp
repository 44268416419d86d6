#pragma once

#include "ops/nn/activation.hpp"

namespace convolt {

struct NextActivation {
  Activation activation;
};
CONVOLT_ATTRIBUTE(NextActivation, activation)

/// From fusion, in inference: two 1 × 1 convolutions or linear layers in a row, of which the second
/// takes the wide tensor between them before that reaches memory.
///
///   wide = activation(weight x + bias + residual + more_weight more_x + more_bias)
///   y = next_activation(next_weight wide + next_bias)
///
/// The residual, the biases, the terms of more_x and the output `wide` are optional.
extern const OpDef product_pair_op;

struct ProductPair {
  enum Input { x, weight, bias, residual, more_x, more_weight, more_bias, next_weight, next_bias };
  enum Output { y, wide };

  // Channels.
  int64_t in = 0;
  int64_t more_in = 0;
  int64_t middle = 0;
  int64_t out = 0;

  static ProductPair of(const Problem& problem);

  /// Whether a warp can hold its pixels' inputs and outputs, and a multiprocessor all the weights.
  bool fits_on_chip() const;

  static constexpr int64_t most_weight_bytes = 152 << 10;
};

}  // namespace convolt
