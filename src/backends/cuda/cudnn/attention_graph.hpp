#pragma once

#include "backends/cuda/cudnn/plans.hpp"

namespace convolt::cuda {

/// Whether the cuDNN of the build and the one that is loaded both have fused attention.
bool has_fused_attention(const Gpu& gpu);

/// For a problem of `attention_op` or `attention_grad_op` that `suits_tensor_cores`.
OperationGraph attention_graph(const Problem& problem);

}  // namespace convolt::cuda
