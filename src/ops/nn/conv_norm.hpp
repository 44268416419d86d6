#pragma once

#include "ir/problem.hpp"

// A 1 × 1 convolution and the batch norm after it, in training, without the tensor between them:
//
//   z = W x + bias,   y = activation((z - mean z) / sqrt(var z + eps) × γ + β + residual)
//
// As z is linear in x, its moments follow from those of x, which has fewer channels:
//
//   mean z = W mean x + bias,   cov(z, x) = W cov(x, x),   var z = diagonal of cov(z, x) Wᵀ
//
// With g the gradient of what the activation read, n rows, s = 1 / sqrt(var z + eps) and products
// by channel, the gradients need no more of g than its mean, cov(g, x), and one product for dx:
//
//   dβ = n mean g,   dγ = n s cov(g, z),   cov(g, z) = diagonal of cov(g, x) Wᵀ
//   dz = γ s (g - mean g) + slope (z - mean z),   slope = -γ s³ cov(g, z)
//   dW = n (γ s cov(g, x) + slope cov(z, x))
//   dx = Wᵀ γ s (g - mean g) + Wᵀ slope W (x - mean x)

namespace convolt {

struct ConvNorm {
  enum Input {
    x,
    weight,
    bias,      ///< Optional.
    residual,  ///< Optional.
    norm_weight,
    norm_bias,
    running_mean,
    running_var,
    x_covariance,  ///< This and the next are the results of `covariance_op`.
    x_mean,
  };
  enum Output {
    y,
    inverse_std,   ///< s
    z_covariance,  ///< cov(z, x)
    new_mean,      ///< The running statistics, updated in place as batch norm does.
    new_var,
    mask,  ///< Present with an activation; see mask.hpp.
  };
};

/// It has `NormSettings`, and an Activation that `is_clamp`. Its gradient includes what
/// reaches x through x's moments.
extern const OpDef conv_norm_op;

struct ConvNormGrad {
  enum Input {
    g,
    x,
    weight,
    norm_weight,
    inverse_std,
    z_covariance,
    x_mean,
    g_covariance,  ///< cov(g, x)
    g_mean,
  };
  /// Each is optional. `dbias` is 0, since the norm takes the bias out again.
  enum Output { dx, dweight, dbias, dnorm_weight, dnorm_bias };
};

extern const OpDef conv_norm_grad_op;

}  // namespace convolt
