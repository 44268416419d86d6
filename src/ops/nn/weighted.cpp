#include "ops/nn/weighted.hpp"

#include "ops/definition.hpp"
#include "ops/nn/activation.hpp"

namespace convolt {
namespace {

void sum_each_channel(Operands& operands) {
  const auto dy = operands.input();
  const auto sums = operands.output();
  for_each_element(operands.problem().input(),
                   [&](int64_t i, int64_t channel) { sums[channel] += dy[i]; });
}

std::optional<Formula> sum_formula(const Problem& problem) {
  FormulaBuilder builder(problem.inputs);
  return builder.finish("per_channel_sum", {builder.input()});
}

}  // namespace

const OpDef per_channel_sum_op{
    .name = "per_channel_sum", .reference = sum_each_channel, .formula = sum_formula};

std::vector<ValueId> weighted_inputs(ModuleBuilder& builder, ValueId x, const Shape& weight,
                                     bool has_bias, const std::string& prefix) {
  const double bound = 1 / std::sqrt(static_cast<double>(element_count(without_batch(weight))));
  std::vector<ValueId> inputs{
      x, builder.parameter(prefix + "weight", ParameterRole::weight, weight, -bound, bound)};
  if (has_bias)
    inputs.push_back(
        builder.parameter(prefix + "bias", ParameterRole::bias, {weight[0]}, -bound, bound));
  return inputs;
}

void apply_epilogue(Operands& operands, const TensorType& type, std::span<double> y) {
  const Activation activation = Activation::of(operands.attrs());
  const auto bias = operands.input(Weighted::bias);
  const auto residual = operands.input(Weighted::residual);
  for_each_element(type, [&](int64_t i, int64_t channel) {
    y[i] = activation(y[i] + or_zero(bias, channel) + or_zero(residual, i));
  });
}

void apply_activation_gradient(Operands& operands) {
  const Activation activation = Activation::of(operands.attrs());
  const auto saved = operands.input(ActivatedDataGrad::saved);
  const auto dx = operands.output();
  for (std::size_t i = 0; i < dx.size(); ++i) dx[i] = activation.gradient(dx[i], saved[i]);
}

ValueId epilogue_gradient(Backprop& backprop) {
  const Activation activation = Activation::of(backprop.attrs());
  const ValueId dy = backprop.output_gradient();
  const ValueId dbias = backprop.gradient_for(Weighted::bias);
  ValueId dproduct = dy;
  if (activation.is_none()) {
    backprop.add(per_channel_sum_op, {}, {dy}, {dbias});
  } else {
    dproduct = backprop.temporary_like(dy);
    backprop.add(activation_grad_op, activation, {dy, backprop.node().output()}, {dproduct, dbias});
  }
  backprop.pass_on(Weighted::residual, dproduct);
  return dproduct;
}

void product_gradient(Backprop& backprop, ValueId dy, const Attrs& attrs, const OpDef& data_grad,
                      const OpDef& weight_grad) {
  // The weight's goes first: then x is free before dx needs memory, and it can start on another
  // stream without waiting for dx.
  const Node& node = backprop.node();
  backprop.add(weight_grad, attrs, {dy, node.input(Weighted::x)},
               {backprop.gradient_for(Weighted::weight)});
  backprop.add(data_grad, attrs, {dy, node.input(Weighted::weight)},
               {backprop.gradient_for(Weighted::x)});
}

}  // namespace convolt
