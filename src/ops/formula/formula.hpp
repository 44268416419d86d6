#pragma once

#include <functional>

#include "ir/formula_builder.hpp"
#include "ir/graph.hpp"

namespace convolt {

class ModuleBuilder;

/// (inputs...) -> outputs..., as its `Formula` says. In a Module it has one output, which isn't
/// summed and has the first input's type.
extern const OpDef formula_op;

/// A node of `formula_op` without the inputs that the formula doesn't read.
Node formula_node(Formula formula, const ValueIds& inputs, ValueIds outputs);

using Terms = std::vector<Term>;

/// For a layer's `build`: adds the node that computes `body` of these values.
ValueId add_formula(ModuleBuilder& builder, std::string name, const ValueIds& inputs,
                    const std::function<Term(const Terms&)>& body);

// The parts of the operator, which its variants share.

inline std::optional<Formula> own_formula(const Problem& problem) {
  return problem.attrs.get<Formula>();
}
void evaluate_formula(Operands& operands);
void differentiate_formula(Backprop& backprop);
OnnxNames formula_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& inputs);

}  // namespace convolt
