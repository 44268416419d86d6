#if defined(CONVOLT_CPU_ACTIVATION_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef CONVOLT_CPU_ACTIVATION_INL
#undef CONVOLT_CPU_ACTIVATION_INL
#else
#define CONVOLT_CPU_ACTIVATION_INL
#endif

#include "backends/cpu/vector/functions-inl.hpp"
#include "ops/nn/activation.hpp"

HWY_BEFORE_NAMESPACE();
namespace convolt::cpu::HWY_NAMESPACE {

// An `Activation` in two parts, of which one does nothing: a kernel applies the `Clamp` to values
// in registers, and then the `Smooth` to a stretch of them in the cache.

/// No activation, `relu` or `relu6`. A missing bound is NaN, with which no comparison holds.
class Clamp {
 public:
  /// Any other activation counts as none.
  explicit Clamp(const Activation& activation)
      : low_(activation.is_clamp() && !activation.is_none() ? 0 : NAN),
        high_(activation.kind == Activation::Kind::relu6 ? 6 : NAN) {}

  HWY_INLINE Vec operator()(Vec x) const {
    return hn::IfThenElse(x > splat(high_), splat(high_), hn::IfThenZeroElse(x < splat(low_), x));
  }

  HWY_INLINE Vec gradient(Vec dy, Vec saved) const {
    return hn::IfThenZeroElse(hn::Or(saved <= splat(low_), saved >= splat(high_)), dy);
  }

 private:
  float low_;
  float high_;
};

/// All the others, which would make each kernel many times larger if they were inlined.
class Smooth {
 public:
  /// A clamp counts as none.
  explicit Smooth(const Activation& activation)
      : kind_(activation.is_clamp() ? Activation::Kind::none : activation.kind),
        coefficient_(static_cast<float>(activation.coefficient)) {}

  bool is_none() const { return kind_ == Activation::Kind::none; }

  /// In place, on `rows` rows of `width` floats.
  void apply(float* values, int64_t rows, int64_t width, int64_t step) const;
  void apply(float* values, int64_t count) const { apply(values, 1, count, 0); }

  /// Replaces each of its inputs, or else of its outputs, with its slope there.
  void take_slopes(float* values, int64_t count, bool from_output) const;

 private:
  Activation::Kind kind_;
  float coefficient_;
};

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
