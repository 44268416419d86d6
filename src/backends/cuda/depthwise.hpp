#pragma once

#include "backends/cuda/generated/plan.hpp"
#include "backends/cuda/gpu.hpp"

namespace convolt::cuda {

/// The generated depthwise kernels that are worth compiling for a problem; none for most.
std::vector<GeneratedPlan> offered_depthwise_plans(const Problem& problem, Tuning tuning,
                                                   const Gpu& gpu);

/// Those, after the hand-written kernel if there is one.
Candidates depthwise_candidates(const Problem& problem, Tuning tuning, const Gpu& gpu);

}  // namespace convolt::cuda
