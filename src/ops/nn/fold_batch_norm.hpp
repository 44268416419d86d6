#pragma once

#include "ir/problem.hpp"

namespace convolt {

struct FoldBatchNorm {
  enum Input { weight, bias, norm_weight, norm_bias, running_mean, running_var };
  enum Output { new_weight, new_bias };
};

/// The weight and bias with which a convolution or a linear layer gives what it gave followed by
/// batch norm in inference. `bias` is optional. It has `NormSettings`.
extern const OpDef fold_batch_norm_op;

}  // namespace convolt
