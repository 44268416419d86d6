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

// Two vector forms of `Activation`, with its members. `with_activation` chooses between them.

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

  HWY_INLINE Vec gradient(Vec dy, Vec saved, bool /*from_output*/) const {
    return hn::IfThenZeroElse(hn::Or(saved <= splat(low_), saved >= splat(high_)), dy);
  }

 private:
  float low_;
  float high_;
};

/// All the others. They cost enough for a call not to matter, and inlined they would make each
/// kernel many times larger.
class AnyActivation {
 public:
  explicit AnyActivation(const Activation& activation)
      : kind_(activation.kind), coefficient_(static_cast<float>(activation.coefficient)) {}

  HWY_INLINE Vec operator()(Vec x) const { return value(kind_, coefficient_, x); }

  HWY_INLINE Vec gradient(Vec dy, Vec saved, bool from_output) const {
    return dy * (from_output ? slope_at_output : slope_at_input)(kind_, coefficient_, saved);
  }

  /// In place, on `rows` rows of `width` floats.
  void apply(float* values, int64_t rows, int64_t width, int64_t step) const;

 private:
  static Vec value(Activation::Kind kind, float coefficient, Vec x);
  static Vec slope_at_output(Activation::Kind kind, float coefficient, Vec y);
  static Vec slope_at_input(Activation::Kind kind, float coefficient, Vec x);

  Activation::Kind kind_;
  float coefficient_;
};

template <class Body>
HWY_INLINE auto with_activation(const Activation& activation, const Body& body) {
  return activation.is_clamp() ? body(Clamp(activation)) : body(AnyActivation(activation));
}

}  // namespace convolt::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
