#include "backends/cuda/depthwise.hpp"

#include <fmt/core.h>

#include "backends/cuda/generated/depthwise.hpp"
#include "backends/cuda/generated/expand_depthwise.hpp"
#include "backends/cuda/generated/kernel.hpp"
#include "backends/cuda/kernels/kernels.hpp"
#include "ops/nn/expand_depthwise.hpp"

namespace convolt::cuda {

std::vector<GeneratedPlan> offered_depthwise_plans(const Problem& problem, Tuning tuning,
                                                   const Gpu& gpu) {
  if (problem.is(expand_depthwise_op)) {
    std::vector<GeneratedPlan> plans = expand_depthwise_plans(problem, gpu.multiprocessors);
    if (tuning != Tuning::full)
      plans.resize(std::min<std::size_t>(plans.size(), tuning == Tuning::off ? 1 : 2));
    return plans;
  }
  std::vector<GeneratedPlan> plans = depthwise_plans(problem, gpu.multiprocessors);
  if (plans.empty() || tuning == Tuning::full) return plans;
  const std::size_t needed = has_depthwise_3x3_kernel(problem) ? 0 : 1;
  const std::size_t to_compare =
      tuning == Tuning::quick && problem.input().size() >= 1 << 23 ? 1 : 0;
  plans.resize(std::min(plans.size(), needed + to_compare));
  return plans;
}

Candidates depthwise_candidates(const Problem& problem, Tuning tuning, const Gpu& gpu) {
  Candidates candidates =
      problem.is(expand_depthwise_op) ? Candidates() : depthwise_3x3_candidates(problem, gpu);
  for (int index = 0; const GeneratedPlan& plan : offered_depthwise_plans(problem, tuning, gpu)) {
    candidates.push_back({fmt::format("generated depthwise {}", index++),
                          [plan, gpu] { return std::optional(generated_kernel(plan, gpu)); }});
  }
  return candidates;
}

}  // namespace convolt::cuda
