#include "backends/cuda/offered_plans.hpp"

#include <fmt/core.h>

#include "backends/cuda/generated/depthwise.hpp"
#include "backends/cuda/generated/expand_depthwise.hpp"
#include "backends/cuda/generated/kernel.hpp"
#include "backends/cuda/generated/patch_conv.hpp"
#include "backends/cuda/generated/product_pair.hpp"
#include "backends/cuda/kernels/kernels.hpp"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/expand_depthwise.hpp"
#include "ops/nn/product_pair.hpp"

namespace convolt::cuda {

OfferedPlans OfferedPlans::of(const Problem& problem, const KernelOptions& options,
                              const Gpu& gpu) {
  const Tuning tuning = options.deterministic ? Tuning::off : options.tuning;
  // Only the first are `needed`. A quick search compares a few more, and a full one all.
  const auto some = [&](std::vector<GeneratedPlan> plans, std::size_t needed, std::size_t more) {
    if (tuning != Tuning::full)
      plans.resize(std::min(plans.size(), needed + (tuning == Tuning::quick ? more : 0)));
    return plans;
  };
  const int multiprocessors = gpu.multiprocessors;
  if (problem.is(product_pair_op)) return {"pair", {product_pair_plan(problem, multiprocessors)}};
  if (problem.is(expand_depthwise_op))
    return {"depthwise", some(expand_depthwise_plans(problem, multiprocessors), 1, 1)};
  if (is_depthwise_pass(problem)) {
    return {"depthwise",
            some(depthwise_plans(problem, multiprocessors),
                 has_depthwise_3x3_kernel(problem) ? 0 : 1, problem.input().size() >= 1 << 23)};
  }
  const bool convolves =
      problem.is(conv_op) || problem.is(conv_pool_op) || problem.is(conv_data_grad_op);
  const bool pays = tuning == Tuning::full || (tuning == Tuning::quick && problem.flops() > 1e8);
  if (!(convolves || problem.is(conv_weight_grad_op)) || !pays || !options.tensor_cores ||
      !runs_warpgroups(gpu)) {
    return {};
  }
  const auto plans = convolves ? patch_conv_plans : patch_weight_grad_plans;
  return {"patches", plans(problem, multiprocessors)};
}

Candidates generated_candidates(const Problem& problem, const KernelOptions& options,
                                const Gpu& gpu) {
  const OfferedPlans offered = OfferedPlans::of(problem, options, gpu);
  Candidates candidates;
  for (const GeneratedPlan& plan : offered.plans) {
    candidates.push_back({fmt::format("generated {} {}", offered.kind, candidates.size()),
                          [plan, gpu] { return std::optional(generated_kernel(plan, gpu)); }});
  }
  return candidates;
}

}  // namespace convolt::cuda
