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

template <class Function>
HWY_INLINE void map_rows(float* values, int64_t rows, int64_t width, int64_t step,
                         const Function function) {
  for (int64_t row = 0; row < rows; ++row, values += step) {
    for_each_vector(0, width, [=](int64_t i, auto io) CONVOLT_INLINE {
      io.store(function(io.load(values + i)), values + i);
    });
  }
}

}  // namespace

void Smooth::apply(float* values, int64_t rows, int64_t width, int64_t step) const {
  const Vec a = splat(coefficient_);
  const auto map = [=](auto function)
                       CONVOLT_INLINE { map_rows(values, rows, width, step, function); };
  switch (kind_) {
    case Kind::none:
    case Kind::relu:
    case Kind::relu6: return;
    case Kind::leaky_relu:
      return map([a](Vec x) CONVOLT_INLINE { return if_positive(x, x, a * x); });
    case Kind::elu:
      return map([a](Vec x) CONVOLT_INLINE {
        return keep_nan(x, if_positive(x, x, a * hn::Expm1(floats, x)));
      });
    case Kind::tanh:
      return map([](Vec x) CONVOLT_INLINE { return keep_nan(x, hn::Tanh(floats, x)); });
    case Kind::sigmoid: return map([](Vec x) CONVOLT_INLINE { return logistic(x); });
    case Kind::gelu: return map([](Vec x) CONVOLT_INLINE { return x * normal_cdf(x, bell(x)); });
    case Kind::silu:
      return map([](Vec x) CONVOLT_INLINE { return x / (splat(1) + exponential(hn::Neg(x))); });
  }
}

void Smooth::take_slopes(float* values, int64_t count, bool from_output) const {
  const Vec a = splat(coefficient_);
  const Vec one = splat(1);
  const auto map = [=](auto function) CONVOLT_INLINE { map_rows(values, 1, count, 0, function); };
  if (!from_output && (kind_ == Kind::tanh || kind_ == Kind::sigmoid)) apply(values, count);
  switch (kind_) {
    case Kind::none:
    case Kind::relu:
    case Kind::relu6: return;
    case Kind::leaky_relu: return map([=](Vec x) CONVOLT_INLINE { return if_positive(x, one, a); });
    case Kind::elu:
      return map([=](Vec x) CONVOLT_INLINE {
        return if_positive(x, one, from_output ? x + a : a * exponential(x));
      });
    case Kind::tanh: return map([=](Vec y) CONVOLT_INLINE { return hn::NegMulAdd(y, y, one); });
    case Kind::sigmoid: return map([=](Vec y) CONVOLT_INLINE { return y * (one - y); });
    // These two aren't monotonic, so they always have their input.
    case Kind::gelu:
      return map([](Vec x) CONVOLT_INLINE {
        const Vec height = bell(x);
        return hn::MulAdd(x * height, splat(0.39894228F), normal_cdf(x, height));
      });
    case Kind::silu:
      return map([=](Vec x) CONVOLT_INLINE {
        const Vec gate = logistic(x);
        return gate * hn::MulAdd(x, one - gate, one);
      });
  }
}

Kernel epilogue(const Problem& problem, Team team) {
  const Extents e = problem.output().extents();
  const Activation activation = Activation::of(problem.attrs);
  return {[=](const Launch& launch) {
    team.for_elements(2 * e.size()).share(e.rows(), [&](Share share) {
      const Clamp clamp(activation);
      const auto* bias = launch.input<float>(Weighted::bias);
      const auto* residual = launch.input<float>(Weighted::residual);
      auto* y = launch.output<float>();
      for (int64_t at = share.begin * e.channels; at < share.end * e.channels; at += e.channels) {
        for_each_vector(0, e.channels, [&](int64_t c, auto io) CONVOLT_INLINE {
          Vec sum = io.load(y + at + c);
          if (bias != nullptr) sum += io.load(bias + c);
          if (residual != nullptr) sum += io.load(residual + at + c);
          io.store(clamp(sum), y + at + c);
        });
      }
      Smooth(activation).apply(y + share.begin * e.channels, share.size() * e.channels);
    });
  }};
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {
CONVOLT_DISPATCH(epilogue)
}  // namespace convolt::cpu
#endif
