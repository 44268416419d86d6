#pragma once

#include "backends/cuda/gpu.hpp"
#include "runtime/kernel.hpp"

// Kernels around 1 × 1 convolutions of 16-bit tensors whose channels are multiples of 8. Memory
// bounds these products, so what counts is how much other work each pass takes along.

namespace convolt::cuda {

/// They need the tensor-core instructions and asynchronous copies of Ampere.
inline bool has_pointwise_kernels(const Gpu& gpu) { return gpu.capability >= 80; }

std::vector<Candidate> covariance_candidates(const Problem& problem, const Gpu& gpu);
std::vector<Candidate> conv_norm_candidates(const Problem& problem, const Gpu& gpu);
std::vector<Candidate> conv_norm_grad_candidates(const Problem& problem, const Gpu& gpu);
std::vector<Candidate> norm_conv_grad_candidates(const Problem& problem, const Gpu& gpu);
std::vector<Candidate> masked_data_grad_candidates(const Problem& problem, const Gpu& gpu);
Kernel masked_sum_kernel(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
