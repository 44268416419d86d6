#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace convolt {

/// A 16-bit IEEE-style float on the host, for storage only. Conversion rounds to the nearest, ties
/// to even, in one step from double.
template <int FractionBits>
class Float16 {
 public:
  Float16() = default;

  explicit Float16(double value) {
    const double magnitude = std::fabs(value);
    int code = infinity;
    if (std::isnan(value)) {
      code |= one >> 1;
    } else if (magnitude < power_of_two(bias + 1)) {
      const int exponent = std::max(
          static_cast<int>(std::bit_cast<std::uint64_t>(magnitude) >> 52) - 1023, 1 - bias);
      // Adding 2^52 rounds to a whole number. The leading 1 and any carry land in the exponent.
      const double steps = magnitude * power_of_two(FractionBits - exponent) + 0x1p52;
      code = (exponent + bias - 1) * one + static_cast<int>(steps - 0x1p52);
    }
    bits_ = static_cast<std::uint16_t>(std::signbit(value) ? code | sign : code);
  }

  explicit operator double() const {
    const int code = bits_ & ~sign;
    const int exponent = std::max(code / one, 1);
    double magnitude = (code - (exponent - 1) * one) * power_of_two(exponent - bias - FractionBits);
    if (code == infinity) magnitude = std::numeric_limits<double>::infinity();
    if (code > infinity) magnitude = std::numeric_limits<double>::quiet_NaN();
    return (bits_ & sign) != 0 ? -magnitude : magnitude;
  }

 private:
  static constexpr int sign = 1 << 15;
  static constexpr int one = 1 << FractionBits;
  static constexpr int bias = (1 << (14 - FractionBits)) - 1;
  static constexpr int infinity = sign - one;

  static double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
  }

  std::uint16_t bits_;
};

using Half = Float16<10>;
using BFloat16 = Float16<7>;

}  // namespace convolt
