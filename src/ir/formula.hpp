#pragma once

#include <string>
#include <vector>

#include "ir/problem.hpp"

namespace convolt {

/// What one instruction of a formula computes from its operands a, b, c and d. All keep a NaN,
/// except that it fails every comparison.
enum class Primitive : uint8_t {
  input,     ///< The operand of the node in slot `value`.
  constant,  ///< `value`.
  channel,   ///< The element's index along axis 1.

  exp,
  expm1,
  log,
  sqrt,
  rsqrt,
  floor,
  tanh,
  sigmoid,
  softplus,    ///< log(1 + exp(a))
  normal_cdf,  ///< The integral of the standard normal density up to a.

  add,
  subtract,
  multiply,
  divide,
  remainder,  ///< Exact, and with the sign of a, as C's fmod is.

  if_less,     ///< a < b ? c : d
  if_at_most,  ///< a <= b ? c : d
  if_equal,    ///< a == b ? c : d

  sum_channels,  ///< Over axis 1. Every channel gets the result.
  max_channels,  ///< Likewise. It may skip a NaN.
};

std::string_view name_of(Primitive primitive);

struct Instruction {
  Primitive primitive = Primitive::constant;
  std::vector<int> operands;  ///< Earlier instructions.
  double value = 0;

  int slot() const { return static_cast<int>(value); }
  bool reduces() const {
    return primitive == Primitive::sum_channels || primitive == Primitive::max_channels;
  }

  bool operator==(const Instruction&) const = default;
};

/// A computation that is bound by memory, in a form from which every back end makes one kernel.
///
/// It is evaluated at each element of its *domain*, which is the shape that all operands broadcast
/// to. Axes that an operand lacks at its end have size 1, but an operand with a single axis has a
/// value for each channel. An input is repeated along its axes of size 1.
///
/// An output is summed along its axes of size 1 other than the channels, and all outputs that are
/// summed lack the same axes. An output has a single channel only if its instruction doesn't vary
/// with the channel.
struct Formula {
  std::string name;  ///< For profiles: "layer_norm". It is no part of the problem's text.
  std::vector<Instruction> instructions;
  std::vector<int> outputs;  ///< An instruction for each of the node's output slots.

  /// Whether it tells one channel from another, or combines them.
  bool knows_channels() const;
};

constexpr std::string_view attribute_name(const Formula*) { return "Formula"; }
void write_field(std::string& text, const Formula& formula);

/// The shape of an operand along the first `rank` axes of a domain.
Shape shape_in_domain(const TensorType& type, std::size_t rank);

/// How far its elements lie apart along those axes; 0 along one of size 1.
Ints strides_in_domain(const TensorType& type, std::size_t rank);

/// It has at least two axes.
Shape domain_of(const Problem& problem);

/// The axes of the domain along which an output of this type is summed.
Ints summed_axes(const TensorType& output, const Shape& domain);

}  // namespace convolt
