#pragma once

#include "backends/cuda/gpu.hpp"
#include "runtime/kernel.hpp"

// Kernels around 1 × 1 convolutions of 16-bit tensors whose channels are multiples of 8. Memory
// bounds these products, so what counts is how much other work each pass takes along.

namespace convolt::cuda {

/// They need the tensor-core instructions and asynchronous copies of Ampere.
inline bool has_pointwise_kernels(const Gpu& gpu) { return gpu.capability >= 80; }

/// For a linear layer or a 1 × 1 convolution with an activation that the libraries can't fuse.
std::vector<Candidate> activated_product_candidates(const Problem& problem, const Gpu& gpu);

/// For the forward pass and the weight's gradient of a 16-bit 1 × 1 convolution that reads up to
/// four channels. None for any other convolution.
std::vector<Candidate> few_channels_candidates(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
