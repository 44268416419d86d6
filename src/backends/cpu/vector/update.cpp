#include <atomic>
#include <numeric>

#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/optim/average.hpp"
#include "ops/optim/gradients.hpp"
#include "ops/optim/step.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/update.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"
#include "backends/cpu/vector/squares-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

Kernel accumulate(const Problem& problem, Team team) {
  const int64_t size = problem.input().size();
  return {[=](const Launch& launch) {
    const StepState& state = *launch.input<StepState>(2);
    if (state.overflow != 0) return;
    const bool updates = state.updates_weights();
    const float share = state.batch_weight / state.loss_scale;
    const float to_mean = state.loss_scale / state.total_weight();
    auto* gradient = launch.output<float>(0);
    auto* gathered = launch.output<float>(1);
    share_vectors(team.for_elements(size), size, [=](int64_t i, auto io) CONVOLT_INLINE {
      const Vec sum = hn::MulAdd(io.load(gradient + i), splat(share), io.load(gathered + i));
      io.store(updates ? zeros() : sum, gathered + i);
      if (updates) io.store(sum * splat(to_mean), gradient + i);
    });
  }};
}

Kernel average(const Problem& problem, Team team) {
  const auto settings = problem.attrs.get<AverageSettings>();
  const int64_t size = problem.input().size();
  return {[=](const Launch& launch) {
    const float rate = settings.rate(*launch.input<StepState>(2));
    const auto* weights = launch.input<float>(1);
    auto* mean = launch.output<float>();
    share_vectors(team.for_elements(size), size, [=](int64_t i, auto io) CONVOLT_INLINE {
      const Vec old = io.load(mean + i);
      io.store(hn::MulAdd(io.load(weights + i) - old, splat(rate), old), mean + i);
    });
  }};
}

Kernel clip(const Problem& problem, Team team) {
  const double max_norm = problem.attrs.get<ClipSettings>().max_norm;
  const int64_t size = problem.input().size();
  team = team.for_elements(size);
  const auto run = [=](const Launch& launch) {
    StepState& state = *launch.output<StepState>();
    const double squares =
        sum_of_squares(team, launch.input<float>(), size, 1 / state.loss_scale, launch.scratch);
    limit_norm(state, squares, max_norm);
  };
  return {run, team.size() * sizeof(double)};
}

Kernel find_overflow(const Problem& problem, Team team) {
  const int64_t size = problem.input().size();
  return {[=](const Launch& launch) {
    const auto* values = launch.input<float>();
    std::atomic<bool> found = false;
    team.for_elements(size).share(size, [&](Share share) {
      Mask finite = hn::IsFinite(zeros());
      for_each_vector(share.begin, share.end, [&](int64_t i, auto io) CONVOLT_INLINE {
        finite = hn::And(finite, hn::IsFinite(io.load(values + i)));
      });
      if (!hn::AllTrue(floats, finite)) found = true;
    });
    if (found) launch.output<StepState>()->overflow = 1;
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(accumulate)
CONVOLT_DISPATCH(average)
CONVOLT_DISPATCH(clip)
CONVOLT_DISPATCH(find_overflow)

Kernel weigh_batch(const Problem& problem, Team) {
  return {[factor = problem.attrs.get<BatchWeight>().factor](const Launch& launch) {
    const auto* weight = launch.input<float>(1);
    launch.output<StepState>()->batch_weight =
        static_cast<float>(factor * (weight == nullptr ? 1 : *weight));
  }};
}

Kernel swap_average(const Problem& problem, Team) {
  return {[size = problem.input().size()](const Launch& launch) {
    auto* weights = launch.output<float>(0);
    std::swap_ranges(weights, weights + size, launch.output<float>(1));
    if (auto* copy = launch.output<float>(2)) std::copy_n(weights, size, copy);
  }};
}

Kernel commit_statistics(const Problem& problem, Team) {
  return {[bytes = problem.output().bytes()](const Launch& launch) {
    const int target = launch.input<StepState>()->overflow != 0 ? 1 : 0;
    std::memcpy(launch.output(target), launch.output(1 - target), bytes);
  }};
}

Kernel end_step(const Problem& problem, Team) {
  const LossScaling scaling = problem.attrs.get<LossScaling>();
  const int64_t batch = problem.input().size();
  return {[=](const Launch& launch) {
    const auto* losses = launch.input<float>();
    finish_step(*launch.output<StepState>(), scaling, std::accumulate(losses, losses + batch, 0.0),
                batch);
  }};
}

const KernelDefs kernels{{&weigh_batch_op, weigh_batch},
                         {&average_op, average},
                         {&swap_average_op, swap_average},
                         {&accumulate_op, accumulate},
                         {&clip_op, clip},
                         {&find_overflow_op, find_overflow},
                         {&commit_statistics_op, commit_statistics},
                         {&finish_step_op, end_step}};

}  // namespace
}  // namespace convolt::cpu
#endif
