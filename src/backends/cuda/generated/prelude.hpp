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

#define APPROXIMATE(name, instruction) \
  __device__ inline float name(float x) { asm(instruction ".approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }
APPROXIMATE(quick_exp2, "ex2")
APPROXIMATE(quick_log2, "lg2")
APPROXIMATE(quick_reciprocal, "rcp")

__device__ inline float infinity() { return __uint_as_float(0x7F800000); }

// NaN if `x` is.
#if __CUDA_ARCH__ >= 800
__device__ inline float larger(float x, float limit) { asm("max.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(limit)); return x; }
__device__ inline float smaller(float x, float limit) { asm("min.NaN.f32 %0, %0, %1;" : "+f"(x) : "f"(limit)); return x; }
#else
__device__ inline float larger(float x, float limit) { return x < limit ? limit : x; }
__device__ inline float smaller(float x, float limit) { return x > limit ? limit : x; }
#endif

// c + a (16 × 16) · b (16 × 8) on the tensor cores of Ampere and later, as in tensor_core.cuh.
struct Fragment { float at[4]; };
#define MULTIPLY_ADD(type) \
  __device__ inline Fragment multiply_add(type, const unsigned (&a)[4], unsigned b0, unsigned b1, const Fragment& c) { \
    Fragment d; \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." #type "." #type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%10, %11, %12, %13};" \
        : "=f"(d.at[0]), "=f"(d.at[1]), "=f"(d.at[2]), "=f"(d.at[3]) \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1), "f"(c.at[0]), "f"(c.at[1]), "f"(c.at[2]), "f"(c.at[3])); \
    return d; \
  }
MULTIPLY_ADD(f16)
MULTIPLY_ADD(bf16)

// Rounds two values into a word, likewise from Ampere on.
__device__ inline unsigned put_pair(f16, float low, float high) { unsigned y; asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(y) : "f"(high), "f"(low)); return y; }
__device__ inline unsigned put_pair(bf16, float low, float high) { unsigned y; asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(y) : "f"(high), "f"(low)); return y; }

__device__ inline void* dynamic_shared() {
  extern __shared__ __align__(16) char memory[];
  return memory;
}

__device__ inline void await_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}
)cuda";

/// It follows the type `Real`, and the constants `width` and `quick`.
///
/// At the speed of an H100's memory, a 16-bit element has time for some 20 instructions. So where
/// `quick`, functions come from the hardware's approximations, which are good to 6 digits.
inline constexpr std::string_view elements = R"cuda(
using f32 = float;
using f64 = double;
template <class T> __device__ inline T widen(T x) { return x; }
template <class T> __device__ inline void put(T& y, Real x) { y = T(x); }

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < count; ++i)

template <class T>
struct alignas(sizeof(T) * width < 16 ? sizeof(T) * width : 16) Pack { T at[width]; };

// A pack's bits. Copied as a struct, a pack of halves would be taken apart into a register each.
template <int bytes> struct alignas(bytes < 16 ? bytes : 16) Words { unsigned at[bytes / 4]; };
template <> struct Words<2> { unsigned short at; };
template <> struct Words<1> { unsigned char at; };
template <class T> using Bits = Words<sizeof(T) * width>;

template <class T> __device__ inline Bits<T> load(const T* x) { return *reinterpret_cast<const Bits<T>*>(x); }

template <class T> __device__ inline Pack<T> unpack(const Bits<T>& bits) {
  Pack<T> pack;
  memcpy(&pack, &bits, sizeof pack);
  return pack;
}

template <class T> __device__ inline void store(T* y, const Pack<T>& pack) {
  Bits<T> bits;
  memcpy(&bits, &pack, sizeof bits);
  *reinterpret_cast<Bits<T>*>(y) = bits;
}

namespace math {
__device__ inline Real exp(Real a) { return quick ? quick_exp2(a * Real(1.4426950408889634)) : ::exp(a); }
__device__ inline Real log(Real a) { return ::log(a); }
__device__ inline Real sqrt(Real a) { return ::sqrt(a); }
__device__ inline Real rsqrt(Real a) { return ::rsqrt(a); }
__device__ inline Real floor(Real a) { return ::floor(a); }
__device__ inline Real sigmoid(Real a) { return quick ? quick_reciprocal(1 + exp(-a)) : 1 / (1 + exp(-a)); }

// Near 0, these three would cancel, and take their series.
__device__ inline Real expm1(Real a) {
  if (!quick) return ::expm1(a);
  return fabs(a) < Real(0.04) ? a + a * a * (Real(0.5) + a * Real(1.0 / 6)) : exp(a) - 1;
}

__device__ inline Real tanh(Real a) {
  if (!quick) return ::tanh(a);
  return fabs(a) < Real(0.06) ? a - a * a * a * Real(1.0 / 3) : 2 * sigmoid(2 * a) - 1;
}

__device__ inline Real softplus(Real a) {
  const Real e = exp(-fabs(a));
  const Real rest = !quick ? log1p(e)
                    : e < Real(0.03) ? e - e * e * (Real(0.5) - e * Real(1.0 / 3))
                                     : quick_log2(1 + e) * Real(0.6931471805599453);
  return (a < 0 ? 0 : a) + rest;
}

// By formula 7.1.26 of Abramowitz and Stegun, which shares its exponential with the density.
__device__ inline Real normal_cdf(Real a) {
  if (!quick) return Real(0.5) * (1 + erf(a * Real(0.7071067811865476)));
  const Real t = quick_reciprocal(1 + 0.23164190F * fabs(a));
  const Real tail = exp(a * a * Real(-0.5)) * t *
      (0.127414796F + t * (-0.142248368F + t * (0.710706871F + t * (-0.726576014F + t * 0.530702715F))));
  return a < 0 ? tail : 1 - tail;
}
}
)cuda";

/// It follows `elements`, the type `Index`, and the constants of a `Schedule`.
inline constexpr std::string_view reductions = R"cuda(
#define EACH_PACK _Pragma("unroll (packs > 8 ? 1 : packs)") for (int k = 0; k < packs; ++k)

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
