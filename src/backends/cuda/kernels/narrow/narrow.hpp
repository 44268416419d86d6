#pragma once

#include "backends/cuda/gpu.hpp"
#include "runtime/kernel.hpp"

// Tensor-core convolutions for layers so narrow that all their weights fit in shared memory.
// cuDNN's tiles are made for wide layers, and it pads an image's three channels in a pass of its
// own.
//
// They take 16-bit convolutions in two dimensions, without groups or dilation, from Ampere on. For
// any other problem there are no candidates. The candidates differ in the size of their tiles.

namespace convolt::cuda {

/// For `conv` with a bias and a clamp or with sums, for `conv_pool` with a window of 2 × 2, whose
/// full-size result never leaves the registers, and for `conv_data_grad` at stride 1.
std::vector<Candidate> narrow_conv_candidates(const Problem& problem, const Gpu& gpu);

std::vector<Candidate> narrow_weight_grad_candidates(const Problem& problem, const Gpu& gpu);

}  // namespace convolt::cuda
