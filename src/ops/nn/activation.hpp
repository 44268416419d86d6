#pragma once

#include <cmath>

#include "ir/layer.hpp"

namespace convolt {

class Term;

/// An element-wise nonlinearity: a layer of its own, or the last thing that another operator does.
/// All of them keep a NaN.
struct Activation {
  enum class Kind { none, relu, relu6, leaky_relu, elu, tanh, sigmoid, gelu, silu };

  Kind kind = Kind::none;
  double coefficient = 0;  ///< The slope of `leaky_relu`, the alpha of `elu`.

  /// `none` if the attributes state no activation.
  static Activation of(const Attrs& attrs);
  std::string_view name() const;

  CONVOLT_HOST_DEVICE bool is_none() const { return kind == Kind::none; }

  /// Whether it only limits its input's range, so that its slope is 0 or 1.
  bool is_clamp() const { return kind == Kind::none || kind == Kind::relu || kind == Kind::relu6; }

  /// Whether hand-written kernels have quick code for it.
  bool is_common() const { return is_clamp() || kind == Kind::gelu; }

  /// Whether it never falls as its input rises. Then the output is enough for the gradient, so
  /// the input needn't be stored, and it can swap places with a maximum.
  CONVOLT_HOST_DEVICE bool is_monotonic() const {
    switch (kind) {
      case Kind::none:
      case Kind::relu:
      case Kind::relu6:
      case Kind::tanh:
      case Kind::sigmoid: return true;
      case Kind::leaky_relu:
      case Kind::elu: return coefficient >= 0;
      case Kind::gelu:
      case Kind::silu: break;
    }
    return false;
  }

  template <class T>
  CONVOLT_HOST_DEVICE T operator()(T x) const {
    const auto a = static_cast<T>(coefficient);
    switch (kind) {
      case Kind::none: break;
      case Kind::relu: return x < 0 ? T(0) : x;
      case Kind::relu6: return x < 0 ? T(0) : x > 6 ? T(6) : x;
      case Kind::leaky_relu: return x > 0 ? x : a * x;
      case Kind::elu: return x > 0 ? x : a * std::expm1(x);
      case Kind::tanh: return std::tanh(x);
      case Kind::sigmoid: return logistic(x);
      case Kind::gelu: return x * normal_cdf(x);
      case Kind::silu: return x * logistic(x);
    }
    return x;
  }

  /// The gradient of the input, from the output `y`. Only if `is_monotonic()`.
  template <class T>
  CONVOLT_HOST_DEVICE T gradient_from_output(T dy, T y) const {
    const auto a = static_cast<T>(coefficient);
    switch (kind) {
      case Kind::relu: return y <= 0 ? T(0) : dy;
      case Kind::relu6: return y <= 0 || y >= 6 ? T(0) : dy;
      case Kind::leaky_relu: return y > 0 ? dy : a * dy;
      case Kind::elu: return y > 0 ? dy : (y + a) * dy;
      case Kind::tanh: return (1 - y * y) * dy;
      case Kind::sigmoid: return y * (1 - y) * dy;
      case Kind::none:
      case Kind::gelu:
      case Kind::silu: break;
    }
    return dy;
  }

  template <class T>
  CONVOLT_HOST_DEVICE T gradient_from_input(T dy, T x) const {
    switch (kind) {
      case Kind::elu: return x > 0 ? dy : static_cast<T>(coefficient) * std::exp(x) * dy;
      case Kind::tanh:
      case Kind::sigmoid: return gradient_from_output(dy, (*this)(x));
      case Kind::gelu:
        return (normal_cdf(x) + x * std::exp(T(-0.5) * x * x) * T(0.3989422804014327)) * dy;
      case Kind::silu: return logistic(x) * (1 + x * (1 - logistic(x))) * dy;
      case Kind::none:
      case Kind::relu:
      case Kind::relu6:
      case Kind::leaky_relu: break;
    }
    return gradient_from_output(dy, x);  // Their pieces meet at the same x and y.
  }

  /// `saved` is the output if `is_monotonic()`, else the input.
  template <class T>
  CONVOLT_HOST_DEVICE T gradient(T dy, T saved) const {
    return is_monotonic() ? gradient_from_output(dy, saved) : gradient_from_input(dy, saved);
  }

  // The same two in a formula.

  Term formula(Term x) const;
  Term gradient_formula(Term dy, Term saved) const;

 private:
  template <class T>
  CONVOLT_HOST_DEVICE static T logistic(T x) {
    return 1 / (1 + std::exp(-x));
  }

  template <class T>
  CONVOLT_HOST_DEVICE static T normal_cdf(T x) {
    return T(0.5) * (1 + std::erf(x * T(0.7071067811865476)));
  }
};
CONVOLT_ATTRIBUTE(Activation, kind, coefficient)

/// (x) -> y
extern const OpDef activation_op;

/// Whether there is a node, and it is that operator with this function.
bool is_activation(const Node* node, Activation::Kind kind);

/// (dy, saved) -> dx, [sum of dx for each channel]. `Activation::gradient` says what is saved.
extern const OpDef activation_grad_op;

/// Takes the sums off such a node. Returns a node that makes them from dx, to follow it.
Node detach_sums(Node& activation_grad);

}  // namespace convolt
