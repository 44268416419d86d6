#pragma once

#include <string_view>

// The text that all generated kernels start with.

namespace convolt::cuda::prelude {

inline constexpr std::string_view intrinsics = R"cuda(
struct f16 { unsigned short bits; };
struct bf16 { unsigned short bits; };

__device__ inline float widen(f16 x) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
  return y;
}

__device__ inline float widen(bf16 x) { return __uint_as_float(unsigned(x.bits) << 16); }

__device__ inline void put(f16& y, float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x)); }

__device__ inline void put(bf16& y, float x) {
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
#else
  const unsigned bits = __float_as_uint(x);
  y.bits = x != x ? 0x7FC0 : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
#endif
}

__device__ inline float infinity() { return __uint_as_float(0x7F800000); }

__device__ inline void await_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
)cuda";

/// It follows the types `Real` and `Index`, and the constants of a `Schedule`.
inline constexpr std::string_view helpers = R"cuda(
using f32 = float;
using f64 = double;
template <class T> __device__ inline T widen(T x) { return x; }
template <class T> __device__ inline void put(T& y, Real x) { y = T(x); }

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)
#define EACH_PACK _Pragma("unroll (packs > 8 ? 1 : packs)") for (int k = 0; k < packs; ++k)

template <class T>
struct alignas(sizeof(T) * width < 16 ? sizeof(T) * width : 16) Pack { T at[width]; };

template <class T> __device__ inline Pack<T>& pack_at(T* x) { return *reinterpret_cast<Pack<T>*>(x); }

__device__ inline Real sigmoid(Real a) { return 1 / (1 + exp(-a)); }
__device__ inline Real softplus(Real a) { return (a < 0 ? 0 : a) + log1p(exp(-fabs(a))); }
__device__ inline Real normal_cdf(Real a) { return Real(0.5) * (1 + erf(a * Real(0.7071067811865476))); }
__device__ inline Real sum_channels(Real a, Real b) { return a + b; }
__device__ inline Real max_channels(Real a, Real b) { return fmax(a, b); }

// Combines a value over the lanes of each line. The whole block must call it.
template <Real (*combine)(Real, Real)>
__device__ inline Real across_lanes(Real value, Real* shared) {
  constexpr int near = lanes < 32 ? lanes : 32;
  _Pragma("unroll") for (int step = near / 2; step > 0; step /= 2)
    value = combine(value, __shfl_xor_sync(0xFFFFFFFFU, value, step));
  if (lanes <= 32) return value;
  __syncthreads();
  if (threadIdx.x % 32 == 0) shared[threadIdx.x / 32] = value;
  __syncthreads();
  const Real* warps = shared + threadIdx.x / lanes * (lanes / 32);
  value = warps[0];
  _Pragma("unroll") for (int i = 1; i < lanes / 32; ++i) value = combine(value, warps[i]);
  return value;
}

// Adds up what the lines hold for `count` columns in each lane, and writes the columns from `first`
// up to `end`. The whole block must call it.
template <int count, class T>
__device__ inline void write_sums(const Real* own, Real* shared, T* y, Index stride, Index first,
                                  Index end) {
  __syncthreads();
  EACH(v, count) shared[threadIdx.x * count + v] = own[v];
  __syncthreads();
  for (int i = threadIdx.x; i < lanes * count && first + i < end; i += lanes * lines) {
    Real sum = 0;
    for (int line = 0; line < lines; ++line) sum += shared[line * lanes * count + i];
    put(y[(first + i) * stride], sum);
  }
}
)cuda";

}  // namespace convolt::cuda::prelude
