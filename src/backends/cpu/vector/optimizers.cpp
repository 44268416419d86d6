#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/optim/adamw.hpp"
#include "ops/optim/muon.hpp"
#include "ops/optim/sgd.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/optimizers.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"
#include "backends/cpu/vector/squares-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

Kernel sgd(const Problem& problem, Team team) {
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const int64_t size = problem.input().size();
  return {[=](const Launch& launch) {
    const StepState& state = *launch.input<StepState>(Sgd::state);
    if (!state.updates_weights()) return;
    const auto rate = static_cast<float>(rule.schedule.rate(state));
    const auto momentum = static_cast<float>(rule.momentum);
    const auto decay = static_cast<float>(rule.weight_decay);
    const bool nesterov = rule.nesterov;
    const float unscale = state.gradient_factor();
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

Kernel adamw(const Problem& problem, Team team) {
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const int64_t size = problem.input().size();
  return {[=](const Launch& launch) {
    const StepState& state = *launch.input<StepState>(AdamW::state);
    if (!state.updates_weights()) return;
    const auto step = AdamWStep<float>::of(rule, state);
    const auto* gradient = launch.input<float>(AdamW::gradient);
    auto* weights = launch.output<float>(AdamW::new_weights);
    auto* means = launch.output<float>(AdamW::new_mean);
    auto* squares = launch.output<float>(AdamW::new_mean_square);
    share_vectors(team.for_elements(2 * size), size, [=](int64_t i, auto io) CONVOLT_INLINE {
      const Vec slope = io.load(gradient + i) * splat(step.unscale);
      Vec mean = io.load(means + i);
      Vec square = io.load(squares + i);
      mean = hn::MulAdd(splat(step.mean_share), slope - mean, mean);
      square = hn::MulAdd(splat(step.square_share), slope * slope - square, square);
      const Vec root = hn::MulAdd(hn::Sqrt(square), splat(step.root_factor), splat(step.eps));
      const Vec decayed = io.load(weights + i) * splat(step.kept);
      io.store(hn::NegMulAdd(splat(step.rate), mean / root, decayed), weights + i);
      io.store(mean, means + i);
      io.store(square, squares + i);
    });
  }};
}

Kernel muon_direction(const Problem& problem, Team team) {
  using Slot = MuonDirection;
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const int64_t size = problem.input().size();
  team = team.for_elements(size);
  const auto run = [=](const Launch& launch) {
    const StepState& state = *launch.input<StepState>(Slot::state);
    auto* direction = launch.output<float>(Slot::direction);
    float& weight_norm = *launch.output<float>(Slot::weight_norm);
    if (!state.updates_weights()) {
      std::fill_n(direction, size, 0);
      weight_norm = 0;
      return;
    }
    const float unscale = state.gradient_factor();
    const auto momentum = static_cast<float>(rule.momentum);
    const bool nesterov = rule.nesterov;
    const auto* gradient = launch.input<float>(Slot::gradient);
    auto* velocity = launch.output<float>(Slot::new_velocity);
    share_vectors(team, size, [=](int64_t i, auto io) CONVOLT_INLINE {
      const Vec slope = io.load(gradient + i) * splat(unscale);
      const Vec speed = hn::MulAdd(splat(momentum), io.load(velocity + i), slope);
      io.store(speed, velocity + i);
      io.store(nesterov ? hn::MulAdd(splat(momentum), speed, slope) : speed, direction + i);
    });
    const auto norm_of = [&](const float* values) {
      return std::sqrt(sum_of_squares(team, values, size, 1, launch.scratch));
    };
    weight_norm = static_cast<float>(norm_of(launch.input<float>(Slot::weights)));
    const auto factor = static_cast<float>(1 / (norm_of(direction) + MuonDirection::eps));
    share_vectors(team, size, [=](int64_t i, auto io) CONVOLT_INLINE {
      io.store(io.load(direction + i) * splat(factor), direction + i);
    });
  };
  return {run, team.size() * sizeof(double)};
}

Kernel muon_apply(const Problem& problem, Team team) {
  using Slot = MuonApply;
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const int64_t rows = problem.input().shape[0];
  const int64_t size = problem.input().size();
  return {[=](const Launch& launch) {
    const StepState& state = *launch.input<StepState>(Slot::state);
    if (!state.updates_weights()) return;
    const auto step = MuonApply::of(rule, state, rows, *launch.input<float>(Slot::weight_norm));
    const auto kept = static_cast<float>(step.kept);
    const auto rate = static_cast<float>(step.rate);
    const auto* direction = launch.input<float>(Slot::direction);
    auto* weights = launch.output<float>(Slot::new_weights);
    share_vectors(team.for_elements(size), size, [=](int64_t i, auto io) CONVOLT_INLINE {
      const Vec rescaled = io.load(weights + i) * splat(kept);
      io.store(hn::NegMulAdd(splat(rate), io.load(direction + i), rescaled), weights + i);
    });
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(sgd)
CONVOLT_DISPATCH(adamw)
CONVOLT_DISPATCH(muon_direction)
CONVOLT_DISPATCH(muon_apply)

Kernel muon_polynomial(const Problem& problem, Team team) {
  const int64_t side = problem.output().shape[0];
  return {[=](const Launch& launch) {
    const auto* first = launch.input<float>(0);
    const auto* second = launch.input<float>(1);
    auto* result = launch.output<float>();
    team.for_elements(side * side).share(side, [&](Share share) {
      for (int64_t row = share.begin; row < share.end; ++row) {
        for (int64_t column = 0, i = row * side; column < side; ++column, ++i) {
          result[i] = MuonPolynomial::at(row == column, first[i], second[i]);
        }
      }
    });
  }};
}

/// Also writes the output `Copy`, which a network in 16 bits has, and which is rounded afterward.
template <Kernel (*Update)(const Problem&, Team), int Copy>
Kernel with_working_copy(const Problem& problem, Team team) {
  Kernel update = Update(problem, team);
  if (!problem.output(Copy).present()) return update;
  return {[=, size = problem.output().size()](const Launch& launch) {
    update.enqueue(launch);
    if (!static_cast<const StepState*>(launch.inputs.back())->updates_weights()) return;
    std::copy_n(launch.output<float>(), size, launch.output<float>(Copy));
  }};
}

const KernelDefs kernels{{&sgd_op, with_working_copy<sgd, Sgd::working_copy>},
                         {&adamw_op, with_working_copy<adamw, AdamW::working_copy>},
                         {&muon_direction_op, muon_direction},
                         {&muon_polynomial_op, muon_polynomial},
                         {&muon_apply_op, with_working_copy<muon_apply, MuonApply::working_copy>}};

}  // namespace
}  // namespace convolt::cpu
#endif
