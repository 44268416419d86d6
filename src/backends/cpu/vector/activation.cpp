#include "ops/nn/activation.hpp"
#include "backends/cpu/vector/kernels.hpp"
#include "backends/cpu/vector/targets.hpp"
#include "ops/nn/weighted.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/activation.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/activation-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Kind = Activation::Kind;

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
    case Kind::sigmoid: return logistic(x);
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
    case Kind::elu: return if_positive(x, one, splat(coefficient) * exponential(x));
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

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH(epilogue)
}  // namespace convolt::cpu
#endif
