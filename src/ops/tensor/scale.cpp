#include "ops/tensor/scale.hpp"

#include <algorithm>
#include <cfloat>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void forward(Operands& operands) {
  const double factor = operands.attrs().get<ScaleSettings>().factor;
  std::ranges::transform(operands.input(), operands.output().begin(),
                         [factor](double x) { return x * factor; });
}

void scale_gradient(Backprop& backprop) {
  backprop.add(scale_op, backprop.attrs(), {backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

std::optional<Formula> scale_formula(const Problem& problem) {
  FormulaBuilder builder(problem.inputs);
  return builder.finish("scale", {builder.input() * problem.attrs.get<ScaleSettings>().factor});
}

OnnxNames scale_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  return {onnx.add("Mul", {in[0], onnx.scalar(problem.attrs.get<ScaleSettings>().factor)})};
}

ValueIds build_scale(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  return builder.add_node(scale_op, ScaleSettings{keys.number("factor")}, inputs);
}

const LayerDefs scale_layers{
    {"scale", {{"factor", KeyKind::number, {}, -FLT_MAX, FLT_MAX}}, build_scale}};

}  // namespace

const OpDef scale_op{.name = "scale",
                     .reference = forward,
                     .gradient = scale_gradient,
                     .infer = like_input,
                     .onnx = scale_to_onnx,
                     .formula = scale_formula};

}  // namespace convolt
