#pragma once

#include <optional>

#include "backends/cuda/cudnn/plans.hpp"

namespace convolt::cuda {

/// Any of the three convolution operators as cuDNN operations, with the bias, the residual, the
/// activation and the sums that `problem` has. Empty if cuDNN has no such epilogue.
std::optional<OperationGraph> conv_graph(const Problem& problem);

}  // namespace convolt::cuda
