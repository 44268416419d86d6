#include "ops/tensor/add.hpp"

#include "ops/definition.hpp"
#include "ops/nn/activation.hpp"

namespace convolt {
namespace {

void add(Operands& operands) {
  const Activation activation = Activation::of(operands.attrs());
  const auto a = operands.input(0);
  const auto b = operands.input(1);
  const auto y = operands.output();
  for (std::size_t i = 0; i < y.size(); ++i) y[i] = activation(a[i] + b[i]);
}

void add_gradient(Backprop& backprop) {
  ValueId dsum = backprop.output_gradient();
  if (!Activation::of(backprop.attrs()).is_none()) {
    dsum = backprop.temporary_like(dsum);
    backprop.add(activation_grad_op, backprop.attrs(),
                 {backprop.output_gradient(), backprop.node().output()}, {dsum});
  }
  backprop.pass_on(0, dsum);
  backprop.pass_on(1, dsum);
}

std::optional<Formula> add_formula(const Problem& problem) {
  const Activation activation = Activation::of(problem.attrs);
  FormulaBuilder builder(problem.inputs);
  return builder.finish(activation.is_none() ? "add" : fmt::format("add+{}", activation.name()),
                        {activation.formula(builder.input(0) + builder.input(1))});
}

OnnxNames add_to_onnx(OnnxGraph& onnx, const Problem&, const OnnxNames& in) {
  return {onnx.add("Add", in)};
}

ValueIds build_add(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  const Shape first = without_batch(builder.type(inputs[0]).shape);
  ValueId sum = inputs[0];
  for (const ValueId input : std::span(inputs).subspan(1)) {
    if (const Shape shape = without_batch(builder.type(input).shape); shape != first) {
      fail(ErrorCode::invalid_model, "it reads {} and {}; expected equal shapes", to_string(first),
           to_string(shape));
    }
    sum = builder.add(add_op, {}, {sum, input});
  }
  return {sum};
}

const LayerDefs add_layers{{.name = "add", .build = build_add, .joins = true}};

}  // namespace

const OpDef add_op{.name = "add",
                   .reference = add,
                   .gradient = add_gradient,
                   .infer = like_input,
                   .onnx = add_to_onnx,
                   .formula = add_formula};

}  // namespace convolt
