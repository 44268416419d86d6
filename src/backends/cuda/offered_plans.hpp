#pragma once

#include "backends/cuda/generated/plan.hpp"
#include "backends/cuda/gpu.hpp"

namespace convolt::cuda {

/// The generated kernels that are worth compiling for a product. Most problems have none.
struct OfferedPlans {
  std::string_view kind;
  std::vector<GeneratedPlan> plans;

  static OfferedPlans of(const Problem& problem, const KernelOptions& options, const Gpu& gpu);
};

/// A candidate for each of those.
Candidates generated_candidates(const Problem& problem, const KernelOptions& options,
                                const Gpu& gpu);

}  // namespace convolt::cuda
