#pragma once

// What the file of an operator family needs to define its layers, gradients and reference loops.

#include "core/fail.hpp"
#include "ir/backprop.hpp"
#include "ir/formula_builder.hpp"
#include "ir/module_builder.hpp"
#include "ir/onnx_graph.hpp"
#include "ir/operands.hpp"

namespace convolt {

/// The upper limit of a key that has none.
inline constexpr double unlimited = std::numeric_limits<double>::max();

/// The shape rule of an operator whose output is like its first input.
inline Types like_input(const Problem& problem) { return {problem.input()}; }

/// Calls `visit(i, channel)` for each element of a tensor in channels-first order.
template <class Visitor>
void for_each_element(const TensorType& type, const Visitor& visit) {
  const Extents e = type.extents();
  for (int64_t i = 0; i < e.size(); ++i) visit(i, i / e.positions % e.channels);
}

/// `values[i]`, or 0 for an operand that is left out.
inline double or_zero(std::span<const double> values, int64_t i) {
  return values.empty() ? 0 : values[i];
}

}  // namespace convolt
