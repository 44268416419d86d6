#include "ops/formula/formula.hpp"

#include <algorithm>

#include "ops/definition.hpp"

namespace convolt {
namespace {

Types infer_formula(const Problem& problem) { return {problem.input().with(domain_of(problem))}; }

}  // namespace

const OpDef formula_op{.name = "formula",
                       .reference = evaluate_formula,
                       .gradient = differentiate_formula,
                       .infer = infer_formula,
                       .onnx = formula_to_onnx,
                       .formula = own_formula};

Node formula_node(Formula formula, const ValueIds& inputs, ValueIds outputs) {
  ValueIds read;
  for (Instruction& instruction : formula.instructions) {
    if (instruction.primitive != Primitive::input) continue;
    read.push_back(inputs[instruction.slot()]);
    instruction.value = static_cast<double>(read.size() - 1);
  }
  return {&formula_op, formula, read, std::move(outputs)};
}

ValueId add_formula(ModuleBuilder& builder, std::string name, const ValueIds& inputs,
                    const std::function<Term(const Terms&)>& body) {
  Types types;
  for (const ValueId input : inputs) types.push_back(builder.type(input));
  FormulaBuilder formula(types);
  Terms terms;
  for (int slot = 0; slot < std::ssize(inputs); ++slot) terms.push_back(formula.input(slot));
  return builder.add(formula_op, formula.finish(std::move(name), {body(terms)}), inputs);
}

}  // namespace convolt
