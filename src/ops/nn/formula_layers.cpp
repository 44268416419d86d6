// The layers that are nothing but a formula, from which their gradients, their ONNX nodes and their
// kernels follow.

#include "ops/nn/formula_layers.hpp"

#include <cfloat>
#include <cmath>
#include <numbers>

#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"

namespace convolt {
namespace {

using namespace term;

Term hardsigmoid(Term x) { return if_at_most(x, -3, 0, if_at_most(3, x, 1, x * (1.0 / 6) + 0.5)); }

template <Term (*Function)(Term)>
ValueIds build_unary(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  return {add_formula(builder, builder.layer_type(), inputs,
                      [](const Terms& in) { return Function(in[0]); })};
}

ValueIds build_prelu(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const int64_t count = keys.flag("per_channel") ? builder.type(inputs[0]).shape[1] : 1;
  const double start = keys.number("slope");
  const ValueId slope = builder.parameter("weight", ParameterRole::scale, {count}, start, start);
  return {add_formula(builder, "prelu", {inputs[0], slope},
                      [](const Terms& in) { return if_less(0, in[0], in[0], in[0] * in[1]); })};
}

ValueIds build_layer_norm(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Shape shape{builder.type(inputs[0]).shape[1]};
  const ValueId weight = builder.parameter("weight", ParameterRole::scale, shape, 1, 1);
  const ValueId bias = builder.parameter("bias", ParameterRole::shift, shape, 0, 0);
  return {add_formula(builder, "layer_norm", {inputs[0], weight, bias}, [&](const Terms& in) {
    return standardized(in[0], keys.number("eps")) * in[1] + in[2];
  })};
}

ValueIds build_layer_scale(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Shape shape{builder.type(inputs[0]).shape[1]};
  const double start = keys.number("factor");
  const ValueId factors = builder.parameter({}, ParameterRole::scale, shape, start, start);
  return {add_formula(builder, "layer_scale", {inputs[0], factors},
                      [](const Terms& in) { return in[0] * in[1]; })};
}

const LayerDefs formula_layers{
    {"hardsigmoid", {}, build_unary<hardsigmoid>},
    {"hardswish", {}, build_unary<hardswish>},
    {"mish", {}, build_unary<mish>},
    {"prelu",
     {{"slope", KeyKind::number, 0.25, -FLT_MAX, FLT_MAX}, {"per_channel", KeyKind::flag, false}},
     build_prelu},
    {"layer_norm", {{"eps", KeyKind::number, 1e-5}}, build_layer_norm},
    {"layer_scale", {{"factor", KeyKind::number, 1e-6, -FLT_MAX, FLT_MAX}}, build_layer_scale}};

}  // namespace

Term hardswish(Term x) { return x * hardsigmoid(x); }
Term mish(Term x) { return x * tanh(softplus(x)); }

/// (1 + tanh(u)) / 2 is sigmoid(2 u), which doesn't cancel for a negative u.
Term gelu_by_tanh(Term x) {
  const double factor = 2 * std::sqrt(2 / std::numbers::pi);
  return x * sigmoid(x * (x * x * (0.044715 * factor) + factor));
}

Term standardized(Term x, double eps) {
  const Term centred = x - mean_channels(x);
  return centred * rsqrt(mean_channels(centred * centred) + eps);
}

}  // namespace convolt
