#pragma once

#include "backends/cuda/stream.hpp"

// The operators that multiply. Each can be served by cuDNN, cuBLASLt or one of our kernels, with
// its epilogue inside or as a kernel after it, and only timing can tell which is the fastest.

namespace convolt::cuda {

/// For all three passes of a convolution or a linear layer.
std::vector<Candidate> product_candidates(const Problem& problem, const KernelOptions& options,
                                          CudaStream& stream);

std::vector<Candidate> conv_pool_candidates(const Problem& problem, const KernelOptions& options,
                                            CudaStream& stream);

}  // namespace convolt::cuda
