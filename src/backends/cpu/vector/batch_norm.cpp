#include "ops/nn/batch_norm.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/nn/fold_batch_norm.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/batch_norm.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/activation-inl.hpp"
#include "backends/cpu/vector/strips-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

/// (x - mean) * scale + shift, with the three repeated to a strip's width. The mean is not folded
/// into the shift, which would cancel badly where it is large beside the deviation.
struct Affine {
  static constexpr int arrays = 3;

  float* mean;
  float* scale;
  float* shift;

  Affine(const Slot<float>& slot, void* scratch)
      : mean(slot.in(scratch, 0)), scale(slot.in(scratch, 1)), shift(slot.in(scratch, 2)) {}

  void repeat(const Strips& strips) const {
    for (float* values : {mean, scale, shift}) strips.repeat(values);
  }

  template <class Io>
  HWY_INLINE Vec centre(Vec x, int64_t column, Io io) const {
    return x - io.load(mean + column);
  }

  template <class Io>
  HWY_INLINE Vec apply(Vec centred, int64_t column, Io io) const {
    return hn::MulAdd(centred, io.load(scale + column), io.load(shift + column));
  }
};

/// Fills `affine` so that it gives what the activation reads, less the residual.
void set_affine(const Affine& affine, const Strips& strips, const float* mean,
                const float* inverse_std, const float* weight, const float* bias) {
  for_each_vector(0, strips.channels(), [&](int64_t c, auto io) CONVOLT_INLINE {
    io.store(io.load(mean + c), affine.mean + c);
    io.store(io.load(weight + c) * io.load(inverse_std + c), affine.scale + c);
    io.store(io.load(bias + c), affine.shift + c);
  });
  affine.repeat(strips);
}

void normalize(const Launch& launch, const Strips& strips, const Affine& affine,
               const Activation& activation, const float* mean, const float* inverse_std) {
  set_affine(affine, strips, mean, inverse_std, launch.input<float>(BatchNorm::weight),
             launch.input<float>(BatchNorm::bias));
  const auto* x = launch.input<float>(BatchNorm::x);
  const auto* residual = launch.input<float>(BatchNorm::residual);
  auto* y = launch.output<float>(BatchNorm::y);
  const Clamp clamp(activation);
  const Smooth smooth(activation);
  const auto body = [=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
    Vec sum = affine.apply(affine.centre(io.load(x + i), column, io), column, io);
    if (residual != nullptr) sum += io.load(residual + i);
    io.store(clamp(sum), y + i);
  };
  strips.team().share(strips.count(), [&](Share share) {
    for (int64_t strip = share.begin; strip < share.end; ++strip) {
      strips.sweep(strip, strip + 1, body);
      if (smooth.is_none()) continue;
      strips.visit(strip, [&](int64_t at, int64_t count) { smooth.apply(y + at, count); });
    }
  });
}

/// The mean of a few rows from all over the tensor. Sums about a point so near the true mean give
/// the variance in one pass, without cancellation.
void guess_mean(const float* x, const Extents& e, float* guess) {
  constexpr int samples = 8;
  for_each_vector(0, e.channels, [&](int64_t c, auto io) CONVOLT_INLINE {
    Vec sum = zeros();
    for (int i = 1; i <= samples; ++i) {
      sum += io.load(x + i * e.rows() / (samples + 3) * e.channels + c) * splat(1.0F / samples);
    }
    io.store(hn::IfThenElseZero(hn::IsFinite(sum), sum), guess + c);
  });
}

}  // namespace

Kernel batch_norm(const Problem& problem, Team team) {
  const Activation activation = Activation::of(problem.attrs);
  const double eps = problem.attrs.get<NormSettings>().eps;
  const double momentum = problem.attrs.get<NormSettings>().momentum;
  const Extents e = problem.input().extents();
  const Strips strips(problem.input(), team);
  ScratchPlan plan;
  const ChannelSums<2> sums(strips, plan);
  const Slot<float> slot = plan.add(strips.width(), Affine::arrays);
  const auto run = [=](const Launch& launch) {
    const auto* x = launch.input<float>(BatchNorm::x);
    const Affine affine(slot, launch.scratch);
    guess_mean(x, e, affine.mean);
    strips.repeat(affine.mean);
    const double* totals =
        sums.compute(launch.scratch, [=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
          const Vec centred = affine.centre(io.load(x + i), column, io);
          return Terms<2>{centred, centred * centred};
        });

    const auto count = static_cast<double>(e.rows());
    const double share = 1 / count;
    const double unbiased = count / (count - 1);
    const auto* running_mean = launch.input<float>(BatchNorm::running_mean);
    const auto* running_var = launch.input<float>(BatchNorm::running_var);
    auto* new_mean = launch.output<float>(BatchNorm::new_mean);
    auto* new_var = launch.output<float>(BatchNorm::new_var);
    auto* moments = launch.output<float>(BatchNorm::moments);
    for (int64_t c = 0; c < e.channels; ++c) {
      const double miss = totals[c] * share;
      const double mean = affine.mean[c] + miss;
      const double variance = std::max(totals[e.channels + c] * share - miss * miss, 0.0);
      moments[c] = static_cast<float>(mean);
      moments[e.channels + c] = static_cast<float>(1 / std::sqrt(variance + eps));
      new_mean[c] = static_cast<float>((1 - momentum) * running_mean[c] + momentum * mean);
      new_var[c] =
          static_cast<float>((1 - momentum) * running_var[c] + momentum * unbiased * variance);
    }
    normalize(launch, strips, affine, activation, moments, moments + e.channels);
  };
  return {run, plan.bytes()};
}

Kernel batch_norm_inference(const Problem& problem, Team team) {
  const Activation activation = Activation::of(problem.attrs);
  const auto eps = static_cast<float>(problem.attrs.get<NormSettings>().eps);
  const Strips strips(problem.input(), team);
  ScratchPlan plan;
  const Slot<float> slot = plan.add(strips.width(), Affine::arrays);
  const auto run = [=](const Launch& launch) {
    const Affine affine(slot, launch.scratch);
    if (const auto* moments = launch.input<float>(BatchNorm::earlier_moments)) {
      return normalize(launch, strips, affine, activation, moments, moments + strips.channels());
    }
    const auto* variance = launch.input<float>(BatchNorm::running_var);
    for_each_vector(0, strips.channels(), [&](int64_t c, auto io) CONVOLT_INLINE {
      io.store(splat(1) / hn::Sqrt(io.load(variance + c) + splat(eps)), affine.scale + c);
    });
    normalize(launch, strips, affine, activation, launch.input<float>(BatchNorm::running_mean),
              affine.scale);
  };
  return {run, plan.bytes()};
}

Kernel batch_norm_grad(const Problem& problem, Team team) {
  using Grad = BatchNormGrad;
  const Activation activation = Activation::of(problem.attrs);
  const Extents e = problem.input().extents();
  const Strips strips(problem.input(), team);
  ScratchPlan plan;
  const ChannelSums<2> sums(strips, plan);
  const Slot<float> forward_slot = plan.add(strips.width(), Affine::arrays);
  const Slot<float> backward_slot = plan.add(strips.width(), Affine::arrays);
  // A clamp is cheaper to apply twice than its result is to store, unless that takes more reading.
  const bool repeats = activation.is_clamp() && !problem.input(Grad::y).present() &&
                       !problem.input(Grad::more_dy).present();

  const Clamp clamp(activation);
  const Smooth smooth(activation);
  // The slopes of a smooth activation wait where the gradient is then kept.
  const bool has_room = problem.output(Grad::dx).present() || problem.output(Grad::dsum).present();
  const Slot<float> room = plan.add(smooth.is_none() || has_room ? 0 : e.size());

  const auto run = [=](const Launch& launch) {
    const auto* dy = launch.input<float>(Grad::dy);
    const auto* more_dy = launch.input<float>(Grad::more_dy);
    const auto* x = launch.input<float>(Grad::x);
    const auto* y = launch.input<float>(Grad::y);
    const auto* mean = launch.input<float>(Grad::moments);
    const float* inverse_std = mean + e.channels;
    auto* dx = launch.output<float>(Grad::dx);
    auto* dsum = launch.output<float>(Grad::dsum);
    float* kept = dsum != nullptr || repeats ? dsum : dx;
    if (kept == nullptr && !smooth.is_none()) kept = room.in(launch.scratch);
    const Affine forward(forward_slot, launch.scratch);
    set_affine(forward, strips, mean, inverse_std, launch.input<float>(Grad::weight),
               launch.input<float>(Grad::bias));

    const auto saved = [=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
      return y != nullptr ? io.load(y + i)
                          : forward.apply(forward.centre(io.load(x + i), column, io), column, io);
    };
    const auto take_slopes = [=](int64_t strip) {
      if (smooth.is_none()) return;
      strips.sweep(strip, strip + 1, [=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
        __builtin_prefetch(dy + i);
        io.store(saved(i, column, io), kept + i);
      });
      strips.visit(strip, [&](int64_t at, int64_t count) {
        smooth.take_slopes(kept + at, count, y != nullptr);
      });
    };
    const double* totals = sums.compute(
        launch.scratch, take_slopes, [=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
          const Vec centred = forward.centre(io.load(x + i), column, io);
          Vec gradient = io.load(dy + i);
          if (more_dy != nullptr) gradient += io.load(more_dy + i);
          gradient = smooth.is_none() ? clamp.gradient(gradient, saved(i, column, io))
                                      : gradient * io.load(kept + i);
          if (kept != nullptr) io.store(gradient, kept + i);
          return Terms<2>{gradient, gradient * centred};
        });

    // What reaches x through the moments is affine in x too.
    const Affine backward(backward_slot, launch.scratch);
    auto* dweight = launch.output<float>(Grad::dweight);
    auto* dbias = launch.output<float>(Grad::dbias);
    const double share = 1 / static_cast<double>(e.rows());
    for (int64_t c = 0; c < e.channels; ++c) {
      const double slope = totals[e.channels + c] * inverse_std[c];
      dbias[c] = static_cast<float>(totals[c]);
      dweight[c] = static_cast<float>(slope);
      backward.scale[c] = static_cast<float>(slope * inverse_std[c] * share);
      backward.shift[c] = static_cast<float>(totals[c] * share);
    }
    if (dx == nullptr) return;
    strips.repeat(backward.scale);
    strips.repeat(backward.shift);
    strips.sweep([=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
      const Vec centred = forward.centre(io.load(x + i), column, io);
      const Vec gradient =
          kept != nullptr ? io.load(kept + i)
                          : clamp.gradient(io.load(dy + i), forward.apply(centred, column, io));
      io.store((gradient - backward.apply(centred, column, io)) * io.load(forward.scale + column),
               dx + i);
    });
  };
  return {run, plan.bytes()};
}

Kernel batch_norm_inference_grad(const Problem& problem, Team team) {
  using Grad = BatchNormGrad;
  const double eps = problem.attrs.get<NormSettings>().eps;
  const Strips strips(problem.input(), team);
  ScratchPlan plan;
  const ChannelSums<2> sums(strips, plan);
  const Slot<float> slot = plan.add(strips.width(), Affine::arrays);
  const auto run = [=](const Launch& launch) {
    const auto* dy = launch.input<float>(0);
    const auto* x = launch.input<float>(1);
    const auto inverse_std = [&](int64_t c) {
      return 1 / std::sqrt(launch.input<float>(4)[c] + eps);
    };
    auto* dx = launch.output<float>(Grad::dx);
    const Affine affine(slot, launch.scratch);
    for (int64_t c = 0; c < strips.channels(); ++c) {
      affine.mean[c] = launch.input<float>(3)[c];
      affine.scale[c] = static_cast<float>(launch.input<float>(2)[c] * inverse_std(c));
      affine.shift[c] = 0;
    }
    affine.repeat(strips);
    const double* totals =
        sums.compute(launch.scratch, [=](int64_t i, int64_t column, auto io) CONVOLT_INLINE {
          const Vec gradient = io.load(dy + i);
          const Terms<2> terms{gradient, gradient * affine.centre(io.load(x + i), column, io)};
          io.store(gradient * io.load(affine.scale + column), dx + i);
          return terms;
        });
    for (int64_t c = 0; c < strips.channels(); ++c) {
      launch.output<float>(Grad::dbias)[c] = static_cast<float>(totals[c]);
      launch.output<float>(Grad::dweight)[c] =
          static_cast<float>(totals[strips.channels() + c] * inverse_std(c));
    }
  };
  return {run, plan.bytes()};
}

Kernel fold_batch_norm(const Problem& problem, Team team) {
  using Fold = FoldBatchNorm;
  const double eps = problem.attrs.get<NormSettings>().eps;
  const int64_t filters = problem.input().shape[0];
  const int64_t length = problem.input().size() / filters;
  return {[=](const Launch& launch) {
    team.for_elements(filters * length).share(filters, [&](Share share) {
      const auto* weight = launch.input<float>(Fold::weight);
      auto* new_weight = launch.output<float>(Fold::new_weight);
      for (int64_t k = share.begin; k < share.end; ++k) {
        const auto of = [&](int slot) -> double {
          return launch.input(slot) == nullptr ? 0 : launch.input<float>(slot)[k];
        };
        const double factor = of(Fold::norm_weight) / std::sqrt(of(Fold::running_var) + eps);
        launch.output<float>(Fold::new_bias)[k] = static_cast<float>(
            (of(Fold::bias) - of(Fold::running_mean)) * factor + of(Fold::norm_bias));
        for_each_vector(k * length, (k + 1) * length, [&](int64_t i, auto io) CONVOLT_INLINE {
          io.store(io.load(weight + i) * splat(static_cast<float>(factor)), new_weight + i);
        });
      }
    });
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
namespace {

CONVOLT_DISPATCH(batch_norm)
CONVOLT_DISPATCH(batch_norm_inference)
CONVOLT_DISPATCH(batch_norm_grad)
CONVOLT_DISPATCH(batch_norm_inference_grad)
CONVOLT_DISPATCH(fold_batch_norm)

const KernelDefs kernels{{&batch_norm_op, batch_norm},
                         {&batch_norm_inference_op, batch_norm_inference},
                         {&batch_norm_grad_op, batch_norm_grad},
                         {&batch_norm_inference_grad_op, batch_norm_inference_grad},
                         {&fold_batch_norm_op, fold_batch_norm}};

}  // namespace
}  // namespace convolt::cpu
#endif
