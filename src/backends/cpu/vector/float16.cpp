// By integer arithmetic, since Highway's own conversions truncate or lose infinities on some
// targets.

#include "backends/cpu/vector/float16.hpp"

#include "backends/cpu/vector/targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/vector/float16.cpp"
#include <hwy/foreach_target.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {
namespace {

using Bits = hn::Vec<Integers>;
using Shorts = hn::Rebind<uint16_t, Floats>;

HWY_INLINE Bits bits(int32_t value) { return hn::Set(Integers(), value); }
HWY_INLINE Bits bits_of(Vec value) { return hn::BitCast(Integers(), value); }
HWY_INLINE Vec float_of(Bits value) { return hn::BitCast(floats, value); }

/// What makes an f16's exponent a float's, in its place there.
constexpr int32_t rebias = (127 - 15) << 23;

HWY_INLINE Vec from_half(Bits half) {
  const Bits code = half & bits(0x7FFF);
  const Bits normal =
      hn::ShiftLeft<13>(code) + hn::IfThenElse(code < bits(0x7C00), bits(rebias), bits(2 * rebias));
  const Bits subnormal = bits_of(hn::ConvertTo(floats, code) * splat(0x1p-24F));
  return float_of(hn::IfThenElse(code < bits(0x400), subnormal, normal) |
                  hn::ShiftLeft<16>(half & bits(0x8000)));
}

/// Drops the lowest bits of a magnitude, rounding to the nearest and ties to even.
template <int Dropped>
HWY_INLINE Bits rounded(Bits code) {
  const Bits odd = hn::ShiftRight<Dropped>(code) & bits(1);
  return hn::ShiftRight<Dropped>(code + odd + bits((1 << (Dropped - 1)) - 1));
}

HWY_INLINE Bits with_sign_of(Vec value, Bits code, int32_t nan) {
  return hn::IfThenElse(hn::RebindMask(Integers(), hn::IsNaN(value)), bits(nan), code) |
         (hn::ShiftRight<16>(bits_of(value)) & bits(0x8000));
}

HWY_INLINE Bits to_half(Vec value) {
  const Vec size = hn::Abs(value);
  const Bits normal = hn::Min(rounded<13>(bits_of(size) - bits(rebias)), bits(0x7C00));
  // The last bit of 0.5 is worth the least subnormal f16, so this sum rounds to those.
  const Bits subnormal = bits_of(size + splat(0.5F)) - bits_of(splat(0.5F));
  return with_sign_of(
      value, hn::IfThenElse(bits_of(size) < bits_of(splat(0x1p-14F)), subnormal, normal), 0x7E00);
}

/// Calls `convert(from, to)` for each vector. The last passes through a buffer.
template <class From, class To, class Convert>
HWY_INLINE void convert_all(const From* from, int64_t count, To* to, const Convert& convert) {
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) convert(from + i, to + i);
  From last[lanes] = {};
  To converted[lanes];
  std::copy(from + i, from + count, last);
  convert(last, converted);
  std::copy_n(converted, count - i, to + i);
}

}  // namespace

void widen_floats(DType dtype, const uint16_t* from, int64_t count, float* to) {
  convert_all(from, count, to, [dtype](const uint16_t* in, float* out) CONVOLT_INLINE {
    const Bits code = hn::PromoteTo(Integers(), hn::LoadU(Shorts(), in));
    AllLanes::store(dtype == DType::f16 ? from_half(code) : float_of(hn::ShiftLeft<16>(code)), out);
  });
}

void narrow_floats(DType dtype, const float* from, int64_t count, uint16_t* to) {
  convert_all(from, count, to, [dtype](const float* in, uint16_t* out) CONVOLT_INLINE {
    const Vec value = AllLanes::load(in);
    const Bits code = dtype == DType::f16
                          ? to_half(value)
                          : with_sign_of(value, rounded<16>(bits_of(hn::Abs(value))), 0x7FC0);
    hn::StoreU(hn::DemoteTo(Shorts(), code), Shorts(), out);
  });
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace convolt::cpu {

HWY_EXPORT(widen_floats);
HWY_EXPORT(narrow_floats);

void widen_floats(DType dtype, const uint16_t* from, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(widen_floats)(dtype, from, count, to);
}

void narrow_floats(DType dtype, const float* from, int64_t count, uint16_t* to) {
  HWY_DYNAMIC_DISPATCH(narrow_floats)(dtype, from, count, to);
}

}  // namespace convolt::cpu
#endif
