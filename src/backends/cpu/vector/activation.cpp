#include "ops/nn/activation.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/nn/weighted.hpp"
#include "ops/tensor/add.hpp"
#include "ops/tensor/scale.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/activation.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/activation-inl.hpp"
#include "backends/cpu/vector/strips-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Kind = Activation::Kind;

HWY_INLINE Vec logistic(Vec x) { return splat(1) / (splat(1) + exponential(hn::Neg(x))); }

/// exp(-x² / 2)
HWY_INLINE Vec bell(Vec x) { return hn::Exp(floats, splat(-0.5F) * x * x); }

/// Within 1e-7, by formula 7.1.26 of Abramowitz and Stegun.
HWY_INLINE Vec normal_cdf(Vec x, Vec bell_of_x) {
  const Vec t = splat(1) / hn::MulAdd(hn::Abs(x), splat(0.3275911F * 0.70710678F), splat(1));
  Vec series = splat(1.061405429F / 2);
  series = hn::MulAdd(series, t, splat(-1.453152027F / 2));
  series = hn::MulAdd(series, t, splat(1.421413741F / 2));
  series = hn::MulAdd(series, t, splat(-0.284496736F / 2));
  series = hn::MulAdd(series, t, splat(0.254829592F / 2));
  const Vec tail = series * t * bell_of_x;
  return hn::IfThenElse(x < zeros(), tail, splat(1) - tail);
}

HWY_INLINE Vec if_positive(Vec x, Vec then, Vec otherwise) {
  return hn::IfThenElse(x > zeros(), then, otherwise);
}

}  // namespace

HWY_NOINLINE Vec AnyActivation::value(Kind kind, float coefficient, Vec x) {
  const Vec a = splat(coefficient);
  switch (kind) {
    case Kind::leaky_relu: return if_positive(x, x, a * x);
    case Kind::elu: return keep_nan(x, if_positive(x, x, a * hn::Expm1(floats, x)));
    case Kind::tanh: return keep_nan(x, hn::Tanh(floats, x));
    case Kind::sigmoid: return keep_nan(x, logistic(x));
    case Kind::gelu: return x * normal_cdf(x, bell(x));
    case Kind::silu: return x * logistic(x);
    case Kind::none:
    case Kind::relu:
    case Kind::relu6: break;  // These are a `Clamp`.
  }
  std::abort();
}

HWY_NOINLINE Vec AnyActivation::slope_at_output(Kind kind, float coefficient, Vec y) {
  const Vec one = splat(1);
  switch (kind) {
    case Kind::leaky_relu: return if_positive(y, one, splat(coefficient));
    case Kind::elu: return if_positive(y, one, y + splat(coefficient));
    case Kind::tanh: return hn::NegMulAdd(y, y, one);
    case Kind::sigmoid: return y * (one - y);
    case Kind::none:
    case Kind::relu:
    case Kind::relu6:
    case Kind::gelu:
    case Kind::silu: break;  // A `Clamp`, or not monotonic.
  }
  std::abort();
}

HWY_NOINLINE Vec AnyActivation::slope_at_input(Kind kind, float coefficient, Vec x) {
  const Vec one = splat(1);
  switch (kind) {
    case Kind::leaky_relu: return slope_at_output(kind, coefficient, x);
    case Kind::elu: return keep_nan(x, if_positive(x, one, splat(coefficient) * exponential(x)));
    case Kind::silu: {
      const Vec gate = logistic(x);
      return gate * hn::MulAdd(x, one - gate, one);
    }
    case Kind::gelu: {
      const Vec height = bell(x);
      return hn::MulAdd(x * height, splat(0.39894228F), normal_cdf(x, height));
    }
    case Kind::tanh:
    case Kind::sigmoid: return slope_at_output(kind, coefficient, value(kind, coefficient, x));
    case Kind::none:
    case Kind::relu:
    case Kind::relu6: break;
  }
  std::abort();
}

void AnyActivation::apply(float* values, int64_t rows, int64_t width, int64_t step) const {
  for (int64_t row = 0; row < rows; ++row, values += step) {
    for_each_vector(0, width, [=, f = *this](int64_t i, auto io) CONVOLT_INLINE {
      io.store(f(io.load(values + i)), values + i);
    });
  }
}

/// For tensors with a gap after each pixel.
Kernel activation_by_rows(const Problem& problem, Team team) {
  const Extents e = problem.input().extents();
  const int64_t x_pitch = problem.input().row_pitch();
  const int64_t y_pitch = problem.output().row_pitch();
  return with_activation(Activation::of(problem.attrs), [&](auto f) -> Kernel {
    return {[=](const Launch& launch) {
      team.for_elements(2 * e.size()).share(e.rows(), [&](Share rows) {
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          const float* x = launch.input<float>() + row * x_pitch;
          float* y = launch.output<float>() + row * y_pitch;
          for_each_vector(0, e.channels, [=](int64_t c, auto io) CONVOLT_INLINE {
            io.store(f(io.load(x + c)), y + c);
          });
        }
      });
    }};
  });
}

Kernel activation(const Problem& problem, Team team) {
  if (problem.input().is_strided() || problem.output().is_strided())
    return activation_by_rows(problem, team);
  const int64_t size = problem.input().size();
  return with_activation(Activation::of(problem.attrs), [&](auto f) -> Kernel {
    return {[=](const Launch& launch) {
      const auto* x = launch.input<float>();
      auto* y = launch.output<float>();
      share_vectors(team.for_elements(2 * size), size,
                    [=](int64_t i, auto io) CONVOLT_INLINE { io.store(f(io.load(x + i)), y + i); });
    }};
  });
}

Kernel add(const Problem& problem, Team team) {
  const int64_t size = problem.input().size();
  return with_activation(Activation::of(problem.attrs), [&](auto f) -> Kernel {
    return {[=](const Launch& launch) {
      const auto* a = launch.input<float>(0);
      const auto* b = launch.input<float>(1);
      auto* y = launch.output<float>();
      share_vectors(team.for_elements(3 * size), size, [=](int64_t i, auto io) CONVOLT_INLINE {
        io.store(f(io.load(a + i) + io.load(b + i)), y + i);
      });
    }};
  });
}

Kernel epilogue(const Problem& problem, Team team) {
  const Extents e = problem.output().extents();
  return with_activation(Activation::of(problem.attrs), [&](auto f) -> Kernel {
    return {[=](const Launch& launch) {
      team.for_elements(2 * e.size()).share(e.rows(), [&](Share share) {
        const auto* bias = launch.input<float>(Weighted::bias);
        const auto* residual = launch.input<float>(Weighted::residual);
        auto* y = launch.output<float>();
        for (int64_t at = share.begin * e.channels; at < share.end * e.channels; at += e.channels) {
          for_each_vector(0, e.channels, [&](int64_t c, auto io) CONVOLT_INLINE {
            Vec sum = io.load(y + at + c);
            if (bias != nullptr) sum += io.load(bias + c);
            if (residual != nullptr) sum += io.load(residual + at + c);
            io.store(f(sum), y + at + c);
          });
        }
      });
    }};
  });
}

Kernel activation_grad(const Problem& problem, Team team) {
  const Activation activation = Activation::of(problem.attrs);
  const bool from_output = activation.is_monotonic();
  const Strips strips(problem.input(), team);
  ScratchPlan plan;
  const ChannelSums<1> sums(strips, plan);
  return with_activation(activation, [&](auto f) -> Kernel {
    const auto run = [=](const Launch& launch) {
      const auto* dy = launch.input<float>(0);
      const auto* saved = launch.input<float>(1);
      auto* dx = launch.output<float>(0);
      auto* dbias = launch.output<float>(1);
      const auto step = [=](int64_t i, int64_t, auto io) CONVOLT_INLINE {
        const Vec result = f.gradient(io.load(dy + i), io.load(saved + i), from_output);
        io.store(result, dx + i);
        return Terms<1>{result};
      };
      if (dbias == nullptr) return strips.sweep(step);
      std::copy_n(sums.compute(launch.scratch, step), strips.channels(), dbias);
    };
    return {run, plan.bytes()};
  });
}

Kernel scale(const Problem& problem, Team team) {
  const auto factor = static_cast<float>(problem.attrs.get<ScaleSettings>().factor);
  const int64_t size = problem.input().size();
  return {[=](const Launch& launch) {
    const auto* x = launch.input<float>();
    auto* y = launch.output<float>();
    share_vectors(team.for_elements(size), size, [=](int64_t i, auto io) CONVOLT_INLINE {
      io.store(io.load(x + i) * splat(factor), y + i);
    });
  }};
}

Kernel channel_sum(const Problem& problem, Team team) {
  const Strips strips(problem.input(), team);
  ScratchPlan plan;
  const ChannelSums<1> sums(strips, plan);
  const auto run = [=](const Launch& launch) {
    const auto* dy = launch.input<float>();
    const auto term = [=](int64_t i, int64_t, auto io)
                          CONVOLT_INLINE { return Terms<1>{io.load(dy + i)}; };
    std::copy_n(sums.compute(launch.scratch, term), strips.channels(), launch.output<float>());
  };
  return {run, plan.bytes()};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {

CONVOLT_DISPATCH(epilogue)

namespace {

CONVOLT_DISPATCH(activation)
CONVOLT_DISPATCH(activation_grad)
CONVOLT_DISPATCH(add)
CONVOLT_DISPATCH(scale)
CONVOLT_DISPATCH(channel_sum)

const KernelDefs kernels{{&activation_op, activation, Layouts::pitched},
                         {&activation_grad_op, activation_grad},
                         {&add_op, add},
                         {&scale_op, scale},
                         {&channel_sum_op, channel_sum}};

}  // namespace
}  // namespace convolt::cpu
#endif
