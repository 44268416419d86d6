#pragma once

#include "ir/problem.hpp"

namespace convolt {

struct NormConvGrad {
  enum Input {
    dy,
    weight,
    x,  ///< This and the rest are the norm's, as `batch_norm_grad_op` takes them.
    norm_weight,
    norm_bias,
    moments,
  };
  /// The first two are optional.
  enum Output { dx, dweight, dnorm_weight, dnorm_bias };

  /// The most channels of dy that a GPU's kernel takes. It keeps their weights in registers.
  static constexpr int64_t most_filters = 96;
};

/// All gradients of y = W activation(batch norm(x)), where W is a 1 × 1 convolution. It needs
/// neither the activation's result nor its gradient, which are as wide as x: x and the narrower dy
/// give both again. It has an Activation that `is_clamp`.
extern const OpDef norm_conv_grad_op;

}  // namespace convolt
