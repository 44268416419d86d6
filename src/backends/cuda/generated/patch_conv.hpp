#pragma once

#include "backends/cuda/generated/plan.hpp"

// Convolutions on Hopper's warpgroups, for 16-bit layers so narrow that 64 of their filters stay in
// shared memory. Each pixel is loaded once for all taps, where cuDNN loads it for each. There are
// no plans for any other problem. Those of one problem differ in how many warps share the work.

namespace convolt::cuda {

/// For `conv` with any epilogue or with sums, for `conv_pool`, whose full-size result never reaches
/// memory, and for `conv_data_grad` at stride 1.
std::vector<GeneratedPlan> patch_conv_plans(const Problem& problem, int multiprocessors);

std::vector<GeneratedPlan> patch_weight_grad_plans(const Problem& problem, int multiprocessors);

}  // namespace convolt::cuda
