#include "ops/formula/rescale.hpp"

#include <algorithm>

#include "ops/formula/formula.hpp"

namespace convolt {
namespace {

Types infer_rescale(const Problem& problem) {
  const TensorType& x = problem.input();
  return {x.dtype == DType::f64 ? x : x.with(DType::f32)};
}

}  // namespace

const OpDef rescale_op{.name = "rescale",
                       .reference = evaluate_formula,
                       .gradient = differentiate_formula,
                       .infer = infer_rescale,
                       .onnx = formula_to_onnx,
                       .formula = own_formula};

void rescale_output(Module& module, const TargetScale& scale) {
  Graph& graph = module.graph;
  const auto constant = [&](const std::string& binding, const std::vector<double>& values) {
    const Shape shape{std::ssize(values)};
    module.constants[binding] = Tensor::from(values, shape).to(DType::f32);
    return graph.add_value({DType::f32, shape}, binding);
  };
  ValueId& output = module.outputs[0].value;
  const ValueIds inputs{output, constant(":target_std", scale.std),
                        constant(":target_mean", scale.mean)};
  FormulaBuilder builder({graph.type(inputs[0]), graph.type(inputs[1]), graph.type(inputs[2])});
  const Term x = builder.input(0);
  const Term scaled = x * builder.input(1);
  Node node{&rescale_op, builder.finish("rescale", {scaled + builder.input(2)}), inputs};
  node.layer = module.layer_giving(output).name;
  graph.infer_outputs(node);
  graph.nodes.push_back(node);
  std::ranges::replace(module.layers[module.layer_places.at(node.layer)].outputs, inputs[0],
                       node.output());
  for (auto& [name, value] : module.names) value = value == inputs[0] ? node.output() : value;
  output = node.output();
}

}  // namespace convolt
