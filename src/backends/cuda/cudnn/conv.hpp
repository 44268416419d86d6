#pragma once

#include "backends/cuda/stream.hpp"

namespace convolt::cuda {

/// About `count` of cuDNN's plans for any of the three convolution operators, with the whole of
/// its epilogue; none if cuDNN has none.
std::vector<Candidate> cudnn_candidates(const Problem& problem, int count,
                                        const KernelOptions& options, CudaStream& stream);

}  // namespace convolt::cuda
