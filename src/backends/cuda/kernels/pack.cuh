#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "convolt/error.hpp"
#include "core/tensor_type.hpp"

namespace convolt::cuda {

/// Neighbouring elements that one instruction loads or stores.
template <class T, int N>
struct alignas(sizeof(T) * N < 16 ? sizeof(T) * N : 16) Pack {
  T values[N];

  __device__ T& operator[](int i) { return values[i]; }
  __device__ const T& operator[](int i) const { return values[i]; }
};

template <int N>
using Floats = Pack<float, N>;

/// The type in which elements of `T` are computed.
template <class T>
using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;

template <class T, int N>
using Reals = Pack<Real<T>, N>;

/// The elements in 16 bytes, the widest access and the only one that fills the memory bus.
template <class T>
inline constexpr int full_width = 16 / sizeof(T);

/// An unsigned type as wide as a pack. Copied as a struct, a pack of halves would be taken apart.
template <std::size_t Bytes>
using Word = std::conditional_t<
    Bytes == 16, uint4,
    std::conditional_t<Bytes == 8, uint2,
                       std::conditional_t<Bytes == 4, uint32_t,
                                          std::conditional_t<Bytes == 2, uint16_t, uint8_t>>>>;

/// A pack's bits, as they wait in registers between a load and their use.
template <class T, int N>
struct Packed {
  static constexpr std::size_t word_bytes = alignof(Pack<T, N>);
  Word<word_bytes> words[sizeof(T) * N / word_bytes];

  __device__ Pack<T, N> unpacked() const {
    Pack<T, N> pack;
    memcpy(&pack, words, sizeof pack);
    return pack;
  }

  __device__ Reals<T, N> floats() const {
    const Pack<T, N> pack = unpacked();
    Reals<T, N> result;
#pragma unroll
    for (int i = 0; i < N; ++i) result[i] = static_cast<Real<T>>(pack[i]);
    return result;
  }
};

/// `index` counts packs.
template <int N, class T>
__device__ Packed<T, N> load(const T* data, int64_t index) {
  return reinterpret_cast<const Packed<T, N>*>(data)[index];
}

template <class T, int N>
__device__ Packed<T, N> packed(const Pack<T, N>& pack) {
  Packed<T, N> result;
  memcpy(result.words, &pack, sizeof pack);
  return result;
}

/// Two floats in the 16-bit type `T`, by one instruction.
template <class T>
__device__ uint32_t rounded_pair(float low, float high) {
  uint32_t bits = 0;
  if constexpr (std::is_same_v<T, __half>) {
    const __half2 pair = __floats2half2_rn(low, high);
    memcpy(&bits, &pair, sizeof bits);
  } else {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(low, high);
    memcpy(&bits, &pair, sizeof bits);
  }
  return bits;
}

template <class T, int N>
__device__ Packed<T, N> rounded(const Reals<T, N>& values) {
  Packed<T, N> result;
  if constexpr (sizeof(T) == 2 && N % 2 == 0) {
    uint32_t pairs[N / 2];
#pragma unroll
    for (int i = 0; i < N / 2; ++i) pairs[i] = rounded_pair<T>(values[2 * i], values[2 * i + 1]);
    memcpy(result.words, pairs, sizeof pairs);
  } else {
    Pack<T, N> pack;
#pragma unroll
    for (int i = 0; i < N; ++i) pack[i] = static_cast<T>(values[i]);
    result = packed(pack);
  }
  return result;
}

template <class T, int N>
__device__ void store(T* data, int64_t index, const Packed<T, N>& pack) {
  reinterpret_cast<Packed<T, N>*>(data)[index] = pack;
}

template <class T, int N>
__device__ void store(T* data, int64_t index, const Reals<T, N>& values) {
  store(data, index, rounded<T>(values));
}

/// Calls `visit(i)` for each element of a pack, unrolled so that the pack stays in registers.
template <int N, class Visitor>
__device__ void each(const Visitor& visit) {
#pragma unroll
  for (int i = 0; i < N; ++i) visit(i);
}

/// Returns `make.operator()<T>()` for the device type of f16, bf16 or f32.
template <class Maker>
auto with_type(DType dtype, const Maker& make) {
  if (dtype == DType::f16) return make.template operator()<__half>();
  if (dtype == DType::bf16) return make.template operator()<__nv_bfloat16>();
  if (dtype != DType::f32) throw Error(ErrorCode::internal, "a kernel got a type that it lacks");
  return make.template operator()<float>();
}

/// The same, with f64 too.
template <class Maker>
auto with_any_type(DType dtype, const Maker& make) {
  return dtype == DType::f64 ? make.template operator()<double>() : with_type(dtype, make);
}

/// Returns `make.operator()<T, N>()`, with full packs if they divide `run`, else single elements.
template <class Maker>
auto with_packs(DType dtype, int64_t run, const Maker& make) {
  if (dtype == DType::f64) return make.template operator()<double, 1>();
  return with_type(dtype, [&]<class T>() {
    return run % full_width<T> == 0 ? make.template operator()<T, full_width<T>>()
                                    : make.template operator()<T, 1>();
  });
}

}  // namespace convolt::cuda
