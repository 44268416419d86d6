#pragma once

#include <cfloat>
#include <cmath>

#include "core/portable.hpp"
#include "ir/problem.hpp"

namespace convolt {

/// The values that may be cast.
struct CastSettings {
  double lowest = -FLT_MAX;
  double highest = FLT_MAX;
  bool is_whole = false;
  double unlabelled = -1;  ///< Unless it is -1, this is what 255 and 65,535 become if too high.
};
CONVOLT_ATTRIBUTE(CastSettings, lowest, highest, is_whole, unlabelled)

/// (values) -> an i32 flag, and optionally the same elements in the same order, in any type but a
/// float of 16 bits. A value that is out of range becomes 0 and sets the flag, which is otherwise
/// left as it is. It is a job, as items.hpp describes.
extern const OpDef cast_op;

class Cast {
 public:
  Cast(const Problem& problem, Layout)
      : count(problem.input().size()),
        range_(problem.attrs.get<CastSettings>()),
        from_(problem.input().dtype),
        to_(problem.output(1).dtype) {}

  void bind(const auto& launch) {
    source_ = launch.template input<void>();
    target_ = launch.template output<void>(1);
    flag_ = launch.template output<int32_t>();
  }

  int64_t count;

  CONVOLT_HOST_DEVICE void operator()(int64_t item) const {
    const double value = checked(read(item));
    if (target_ == nullptr) return;
    with_element(to_, [&]<class T>(T) { static_cast<T*>(target_)[item] = static_cast<T>(value); });
  }

 private:
  CONVOLT_HOST_DEVICE double read(int64_t item) const {
    if (from_ == DType::f16 || from_ == DType::bf16)
      return widened(static_cast<const uint16_t*>(source_)[item], from_ == DType::f16 ? 10 : 7);
    double value = 0;
    with_element(from_, [&]<class T>(T) {
      value = static_cast<double>(static_cast<const T*>(source_)[item]);
    });
    return value;
  }

  /// An infinity becomes NaN, since neither is in any range.
  CONVOLT_HOST_DEVICE static double widened(int bits, int fraction_bits) {
    const int highest = 0x7FFF >> fraction_bits;
    const int exponent = bits >> fraction_bits & highest;
    const int fraction = bits & ((1 << fraction_bits) - 1);
    const int steps = exponent == 0 ? 2 * fraction : fraction + (1 << fraction_bits);
    const double size = ldexp(static_cast<double>(steps), exponent - highest / 2 - fraction_bits);
    return exponent == highest ? NAN : bits >> 15 == 0 ? size : -size;
  }

  template <class Action>
  CONVOLT_HOST_DEVICE static void with_element(DType dtype, const Action& action) {
    if (dtype == DType::u8) return action(uint8_t{});
    if (dtype == DType::u16) return action(uint16_t{});
    if (dtype == DType::i32) return action(int32_t{});
    if (dtype == DType::i64) return action(int64_t{});
    dtype == DType::f32 ? action(float{}) : action(double{});
  }

  CONVOLT_HOST_DEVICE double checked(double value) const {
    if (value >= range_.lowest && value <= range_.highest &&
        (!range_.is_whole || value == floor(value)))
      return value;
    if (range_.unlabelled >= 0 && (value == 255 || value == 65535)) return range_.unlabelled;
    *flag_ = 1;
    return 0;
  }

  CastSettings range_;
  DType from_;
  DType to_;
  const void* source_ = nullptr;
  void* target_ = nullptr;
  int32_t* flag_ = nullptr;
};

}  // namespace convolt
