#pragma once

#include "backends/cuda/generated/plan.hpp"

namespace convolt::cuda {

/// For `expand_depthwise_op`, on Ampere and later. Each plan has another balance of work for a
/// thread and threads for a multiprocessor, the likeliest first.
std::vector<GeneratedPlan> expand_depthwise_plans(const Problem& problem, int multiprocessors);

}  // namespace convolt::cuda
