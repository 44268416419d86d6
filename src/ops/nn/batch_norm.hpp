#pragma once

#include "ir/layer.hpp"

namespace convolt {

// y = activation((x - mean) / sqrt(variance + eps) * weight + bias + residual), by channel. Only
// fusion adds the residual and the activation. All operands with a value for each channel have
// `statistics_type`. They have `NormSettings` and an `Activation`.

struct NormSettings {
  double eps = 0;
  double momentum = 0;  ///< Of the running statistics.
};
CONVOLT_ATTRIBUTE(NormSettings, eps, momentum)

struct BatchNorm {
  enum Input {
    x,
    weight,
    bias,
    running_mean,
    running_var,
    residual,
    sums,             ///< Optional, from fusion; 2 × channels: the sums of x, then of its squares.
    earlier_moments,  ///< Only to repeat a pass of training: in the place of the running
                      ///< statistics.
  };
  enum Output {
    y,
    moments,   ///< 2 × channels: the batch's mean, then 1 / sqrt(its variance + eps).
    new_mean,  ///< The running statistics, updated in place. The variance there is unbiased.
    new_var,
    passed,  ///< Optional, from fusion; u8, rows × channels / 8: where relu or relu6 didn't clip.
  };
};

/// Normalises by the batch's own statistics.
extern const OpDef batch_norm_op;

/// Normalises by the running statistics. Its only output is y.
extern const OpDef batch_norm_inference_op;

/// How many values each channel has.
struct BatchRows {
  int64_t count = 0;
};
CONVOLT_ATTRIBUTE(BatchRows, count)

struct BatchStatistics {
  enum Input { x, sums, running_mean, running_var };  ///< It has either x or its sums.
  enum Output { mean, inverse_std, new_mean, new_var };
};

/// All of `batch_norm_op` but y. It has `NormSettings` and `BatchRows`.
extern const OpDef batch_statistics_op;

struct BatchNormGrad {
  enum Input {
    dy,
    x,
    weight,
    bias,
    moments,
    y,        ///< Only with both a residual and an activation; else x gives the activation's input.
    more_dy,  ///< Optional, from fusion: is added to dy.
    passed,   ///< In the place of y.
  };
  enum Output {
    dx,
    dweight,
    dbias,
    dsum,  ///< The gradient of what the activation read, and so the residual's. With y or passed.
  };
};

extern const OpDef batch_norm_grad_op;

/// (dy, x, weight, running_mean, running_var) -> dx, dweight, dbias. Never with an epilogue.
extern const OpDef batch_norm_inference_grad_op;

}  // namespace convolt
