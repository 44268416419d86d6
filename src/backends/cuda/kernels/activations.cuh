#pragma once

#include "backends/cuda/kernels/pack.cuh"
#include "ops/nn/activation.hpp"

// Activations as kernels are compiled for them. At the speed of an H100's memory, a 16-bit element
// has time for some 40 instructions, so the common ones get short code of their own.

namespace convolt::cuda {

/// The larger or the smaller of two values, or NaN if either is.
__device__ inline float larger(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a > b || a != a ? a : b;
#endif
}

__device__ inline float smaller(float a, float b) {
#if __CUDA_ARCH__ >= 800
  asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a < b || a != a ? a : b;
#endif
}

/// None, relu or relu6. Any other activation counts as none.
struct Clamp {
  float low, high;
  float flat_below, flat_above;  ///< NaN for a side without a limit: no comparison with it holds.

  explicit Clamp(const Activation& activation)
      : low(activation.is_none() || !activation.is_clamp() ? -INFINITY : 0),
        high(activation.kind == Activation::Kind::relu6 ? 6 : INFINITY),
        flat_below(std::isfinite(low) ? low : NAN),
        flat_above(std::isfinite(high) ? high : NAN) {}

  __device__ bool passes(float x) const { return !(x <= flat_below || x >= flat_above); }
  __device__ float operator()(float x) const { return smaller(larger(x, low), high); }
  __device__ float gradient_from_input(float dy, float x) const { return passes(x) ? dy : 0; }
  __device__ float gradient(float dy, float saved) const { return gradient_from_input(dy, saved); }
};

/// By formula 7.1.26 of Abramowitz and Stegun, whose erf is off by 1.5e-7 at most. It needs the
/// same exponential as the gradient does.
struct Gelu {
  CONVOLT_HOST_DEVICE explicit Gelu(const Activation&) {}

  __device__ float operator()(float x) const { return x * cdf(x, bell(x)); }

  __device__ float gradient_from_input(float dy, float x) const {
    const float height = bell(x);
    return (cdf(x, height) + 0.39894228F * x * height) * dy;
  }

  __device__ float gradient(float dy, float saved) const { return gradient_from_input(dy, saved); }

 private:
  __device__ static float bell(float x) {
    float height = 0;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(height) : "f"(-0.72134752F * x * x));
    return height;
  }

  __device__ static float cdf(float x, float height) {
    float t = 0;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(t) : "f"(1 + 0.23164190F * fabsf(x)));
    const float tail =
        height * t *
        (0.127414796F +
         t * (-0.142248368F + t * (0.710706871F + t * (-0.726576014F + t * 0.530702715F))));
    return x < 0 ? tail : 1 - tail;
  }
};

/// Gelu or silu, at the end of a product that is bound by memory. Any other counts as none.
struct Smooth {
  Activation::Kind kind;

  explicit Smooth(const Activation& activation) : kind(activation.kind) {}

  static bool has(const Activation& activation) {
    return activation.kind == Activation::Kind::gelu || activation.kind == Activation::Kind::silu;
  }

  /// In place, to `at(i)` for each i below N.
  template <int N, class At>
  __device__ void apply(const At& at) const {
    if (kind == Activation::Kind::gelu) each<N>([&](int i) { at(i) = Gelu(Activation{})(at(i)); });
    if (kind == Activation::Kind::silu) each<N>([&](int i) { at(i) = silu(at(i)); });
  }

 private:
  __device__ static float silu(float x) {
    float gate = -1.44269504F * x;
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(gate));
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(gate) : "f"(1 + gate));
    return x * gate;
  }
};

/// For 16-bit results, the hardware's 11 bits are enough.
template <class T>
struct Tanh {
  __device__ float operator()(float x) const {
    if constexpr (sizeof(T) == 2) {
      asm("tanh.approx.f32 %0, %0;" : "+f"(x));
      return x;
    } else {
      return tanhf(x);
    }
  }

  __device__ float gradient(float dy, float y) const { return (1 - y * y) * dy; }
};

/// Any activation, through calls that keep the kernels small.
struct AnyActivation {
  Activation activation;

  explicit AnyActivation(const Activation& given) : activation(given) {}

  template <class R>
  __device__ R operator()(R x) const {
    return apply(activation, x);
  }

  template <class R>
  __device__ R gradient_from_input(R dy, R x) const {
    return back(activation, dy, x, false);
  }

  template <class R>
  __device__ R gradient(R dy, R saved) const {
    return back(activation, dy, saved, activation.is_monotonic());
  }

 private:
  template <class R>
  __device__ __noinline__ static R apply(Activation activation, R x) {
    return activation(x);
  }

  template <class R>
  __device__ __noinline__ static R back(Activation activation, R dy, R saved, bool is_output) {
    return is_output ? activation.gradient_from_output(dy, saved)
                     : activation.gradient_from_input(dy, saved);
  }
};

/// Returns `make.operator()<T, N>(act)`; see `with_packs`.
template <class Maker>
auto with_activation(DType dtype, int64_t run, const Activation& activation, const Maker& make) {
  return with_packs(dtype, run, [&]<class T, int N>() {
    if constexpr (N > 1) {
      if (activation.is_clamp()) return make.template operator()<T, N>(Clamp(activation));
      if (activation.kind == Activation::Kind::gelu) {
        return make.template operator()<T, N>(Gelu(activation));
      }
    }
    return make.template operator()<T, N>(AnyActivation(activation));
  });
}

}  // namespace convolt::cuda
