#pragma once

#include "backends/cuda/generated/plan.hpp"

namespace convolt::cuda {

/// Whether it is one of the three passes of a depthwise convolution along one or two axes, with any
/// bias, activation or sums.
bool is_depthwise_pass(const Problem& problem);

/// For such a problem. Each plan has another balance of work for a thread and threads for a
/// multiprocessor, the likeliest first. There is none for a window that is too large for the
/// registers.
std::vector<GeneratedPlan> depthwise_plans(const Problem& problem, int multiprocessors);

}  // namespace convolt::cuda
