#pragma once

#include <cublasLt.h>

#include "backends/cuda/stream.hpp"
#include "ops/nn/linear.hpp"

namespace convolt::cuda {

/// Throws unless `status` is success, naming `call`.
void check(cublasStatus_t status, std::string_view call);

/// Up to `count` of cuBLASLt's kernels for `problem`, whose first two inputs multiply as `product`
/// says. They include its bias, residual and activation; there are none if cuBLASLt can't.
std::vector<Candidate> matmul_candidates(const Problem& problem, const MatrixProduct& product,
                                         int count, const KernelOptions& options,
                                         CudaStream& stream);

}  // namespace convolt::cuda
