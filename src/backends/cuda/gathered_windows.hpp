#pragma once

#include "backends/cuda/stream.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {

/// A convolution whose windows don't overlap is a matrix product once they have been gathered into
/// rows. That pays for few channels, of which cuDNN would pad each tap's. There are up to
/// `count` candidates for its forward pass and its weight gradient, and none for any other problem.
Candidates on_gathered_windows(const Problem& problem, int count, const KernelOptions& options,
                               CudaStream& stream);

}  // namespace convolt::cuda
