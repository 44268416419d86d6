#pragma once

#include "ir/layer.hpp"

namespace convolt {

// Normalises each group of neighbouring channels in each example by itself, then scales and shifts
// by channel. The weight, the bias and the moments have `statistics_type`.
//
// A group is measured from its first value, the pivot. So a mean that is large beside the deviation
// costs no digits, neither in the sums nor where it is stored.

struct GroupNormSettings {
  int64_t groups = 1;
  double eps = 0;
};
CONVOLT_ATTRIBUTE(GroupNormSettings, groups, eps)

struct GroupNorm {
  enum Input { x, weight, bias };
  enum Output {
    y,
    moments,  ///< (batch × groups) × 2: the mean less the pivot, and 1 / sqrt(variance + eps).
  };
};

extern const OpDef group_norm_op;

struct GroupNormGrad {
  enum Input { dy, x, weight, moments };
  enum Output { dx, dweight, dbias };
};

extern const OpDef group_norm_grad_op;

}  // namespace convolt
