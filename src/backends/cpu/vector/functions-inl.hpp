#if defined(CONVOLT_CPU_FUNCTIONS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_FUNCTIONS_INL
#undef CONVOLT_CPU_FUNCTIONS_INL
#else
#define CONVOLT_CPU_FUNCTIONS_INL
#endif

#include <hwy/contrib/math/math-inl.h>

#include "backends/cpu/vector/simd-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

HWY_INLINE Vec keep_nan(Vec x, Vec result) { return hn::IfThenElse(hn::IsNaN(x), x, result); }

/// Within 2e-7 of its value, and NaN for NaN. Results below 2^-125 are 0, so that none is
/// subnormal, which is slow.
HWY_INLINE Vec exponential(Vec x) {
  const Vec high = splat(89);
  const Vec limited = hn::IfThenElse(x > high, high, x);
  // Adding this rounds to a whole number n, and leaves n + 126 in the lowest bits.
  const Vec rounder = splat(0x1.8p23F + 126);
  const Vec shifted = hn::MulAdd(limited, splat(1.44269504F), rounder);
  const Vec n = shifted - rounder;
  const Vec rest =
      hn::NegMulAdd(n, splat(-2.12194440e-4F), hn::NegMulAdd(n, splat(0.693359375F), limited));
  // 2 exp(rest), by a minimax polynomial for |rest| <= ln(2) / 2.
  Vec series = splat(2 * 0.00829031475F);
  series = hn::MulAdd(series, rest, splat(2 * 0.0418979299F));
  series = hn::MulAdd(series, rest, splat(2 * 0.166676362F));
  series = hn::MulAdd(series, rest, splat(2 * 0.499991495F));
  series = hn::MulAdd(series, rest, splat(2 * 0.999999707F));
  series = hn::MulAdd(series, rest, splat(2));
  const Vec half_power = hn::BitCast(floats, hn::ShiftLeft<23>(hn::BitCast(Integers(), shifted)));
  return hn::IfThenZeroElse(x < splat(-86.6F), series * half_power);
}

/// Highway's own takes only finite numbers above 0.
HWY_INLINE Vec logarithm(Vec x) {
  const Vec special =
      hn::IfThenElse(x == zeros(), splat(-INFINITY), hn::IfThenElse(x > zeros(), x, splat(NAN)));
  return hn::IfThenElse(hn::And(x > zeros(), hn::IsFinite(x)), hn::Log(floats, x), special);
}

HWY_INLINE Vec logistic(Vec x) { return splat(1) / (splat(1) + exponential(hn::Neg(x))); }

/// exp(-x² / 2)
HWY_INLINE Vec bell(Vec x) { return exponential(splat(-0.5F) * x * x); }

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

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
