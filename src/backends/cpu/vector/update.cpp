#include <atomic>
#include <numeric>

#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/sgd.hpp"
#include "ops/step.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/update.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

Kernel sgd(const Problem& problem, Team team) {
  const Sgd settings = Sgd::of(problem.attrs);
  const int64_t size = problem.input().size();
  return {[=](const Launch& launch) {
    const StepState& state = *launch.input<StepState>(Sgd::state);
    if (state.overflow != 0) return;
    const auto rate = static_cast<float>(settings.schedule.rate(state));
    const auto momentum = static_cast<float>(settings.momentum);
    const auto decay = static_cast<float>(settings.weight_decay);
    const bool nesterov = settings.nesterov;
    const float unscale = 1 / state.loss_scale;
    const auto* gradient = launch.input<float>(Sgd::gradient);
    auto* weights = launch.output<float>(Sgd::new_weights);
    auto* velocity = launch.output<float>(Sgd::new_velocity);
    share_vectors(team.for_elements(size), size, [=](int64_t i, auto io) CONVOLT_INLINE {
      const Vec weight = io.load(weights + i);
      const Vec slope = hn::MulAdd(splat(decay), weight, io.load(gradient + i) * splat(unscale));
      Vec speed = slope;
      if (velocity != nullptr) {
        speed = hn::MulAdd(splat(momentum), io.load(velocity + i), slope);
        io.store(speed, velocity + i);
      }
      if (nesterov) speed = hn::MulAdd(splat(momentum), speed, slope);
      io.store(hn::NegMulAdd(splat(rate), speed, weight), weights + i);
    });
  }};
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
CONVOLT_DISPATCH(sgd)
CONVOLT_DISPATCH(find_overflow)

Kernel commit_statistics(const Problem& problem, Team) {
  return {[bytes = problem.output().bytes()](const Launch& launch) {
    const int target = launch.input<StepState>()->overflow != 0 ? 1 : 0;
    std::memcpy(launch.output(target), launch.output(1 - target), bytes);
  }};
}

Kernel end_step(const Problem& problem, Team) {
  const LossScaling scaling = loss_scaling_of(problem.attrs);
  const int64_t batch = problem.input().size();
  return {[=](const Launch& launch) {
    const auto* losses = launch.input<float>();
    finish_step(*launch.output<StepState>(), scaling, std::accumulate(losses, losses + batch, 0.0),
                batch);
  }};
}

}  // namespace convolt::cpu
#endif
