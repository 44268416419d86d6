#pragma once

#include <cmath>

#include "core/portable.hpp"
#include "ir/problem.hpp"

namespace convolt {

/// The values that may be cast.
struct CastSettings {
  double lowest = -INFINITY;
  double highest = INFINITY;
  bool is_whole = false;
  double unlabelled = -1;  ///< Unless it is -1, this is what 255 and 65,535 become if too high.
};
CONVOLT_ATTRIBUTE(CastSettings, lowest, highest, is_whole, unlabelled)

/// (values) -> the same elements in the same order, and optionally an i32 flag. A value that is out
/// of range becomes 0 and sets the flag, which is otherwise left as it is. It is a job, as
/// items.hpp describes.
extern const OpDef cast_op;

/// Whether `cast_op` reads and writes this type.
inline bool can_cast(DType dtype) { return dtype != DType::f16 && dtype != DType::bf16; }

class Cast {
 public:
  Cast(const Problem& problem, Layout)
      : count(problem.input().size()),
        range_(problem.attrs.get<CastSettings>()),
        from_(problem.input().dtype),
        to_(problem.output().dtype) {}

  void bind(const auto& launch) {
    source_ = launch.template input<void>();
    target_ = launch.template output<void>();
    flag_ = launch.template output<int32_t>(1);
  }

  int64_t count;

  CONVOLT_HOST_DEVICE void operator()(int64_t item) const {
    double value = 0;
    with_element(from_, [&]<class T>(T) {
      value = static_cast<double>(static_cast<const T*>(source_)[item]);
    });
    value = checked(value);
    with_element(to_, [&]<class T>(T) { static_cast<T*>(target_)[item] = static_cast<T>(value); });
  }

 private:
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
    if (flag_ != nullptr) *flag_ = 1;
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
