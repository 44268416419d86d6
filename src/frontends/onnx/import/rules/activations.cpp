#include <cmath>

#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/elementwise.hpp"
#include "frontends/onnx/import/movement.hpp"
#include "ir/onnx_graph.hpp"
#include "ops/input/batch_slice.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/dropout.hpp"
#include "ops/nn/formula_layers.hpp"
#include "ops/nn/softmax.hpp"

namespace convolt::onnx {
namespace {

using namespace term;
using Fused = Activation::Kind;

OperandList unary_activation(Call& call, const std::function<Term(Term)>& function) {
  return {compute(call.assembler, call.name(), {call.input()},
                  [&](const Terms& in) { return function(in[0]); })};
}

OperandList activate(Call& call, const Activation& activation) {
  return {compute(call.assembler,
                  {.name = std::string(activation.name()),
                   .body = [&](const Terms& in) { return activation.formula(in[0]); },
                   .kind = call.input().kind,
                   .native = &activation_op,
                   .native_attrs = activation},
                  {call.input()})};
}

/// As in PyTorch, the gradient at either limit is 0.
Term clamped(Term x, Term low, Term high) {
  const Term raised = if_at_most(x, low, low, x);
  return if_at_most(high, raised, high, raised);
}

OperandList clip(Call& call) {
  const auto limit = [&](const char* attribute, int slot, double none) {
    if (call.opset() < 11) return Operand::scalar(call.number(attribute, none));
    return call.has_input(slot) ? call.input(slot) : Operand::scalar(none);
  };
  const OperandList operands{call.input(), limit("min", 1, -INFINITY), limit("max", 2, INFINITY)};
  const auto is = [&](int slot, double number) {
    return operands[slot].is_scalar() && operands[slot].numbers()[0] == number;
  };
  if (is(1, 0) && is(2, 6)) return activate(call, {Fused::relu6});
  if (is(1, 0) && is(2, INFINITY)) return activate(call, {Fused::relu});
  return {compute(call.assembler, "clip", operands,
                  [](const Terms& in) { return clamped(in[0], in[1], in[2]); })};
}

OperandList hard_sigmoid(Call& call) {
  const double alpha = call.number("alpha", 0.2F);
  const double beta = call.number("beta", 0.5);
  return unary_activation(call, [=](Term x) { return clamped(x * alpha + beta, 0, 1); });
}

OperandList selu(Call& call) {
  const Activation elu{Fused::elu, call.number("alpha", 1.67326319217681884765625)};
  const double gamma = call.number("gamma", 1.05070102214813232421875);
  return unary_activation(call, [=](Term x) { return elu.formula(x) * gamma; });
}

OperandList celu(Call& call) {
  const double alpha = call.number("alpha", 1);
  return unary_activation(
      call, [=](Term x) { return if_less(0, x, x, expm1(if_less(0, x, 0, x) / alpha) * alpha); });
}

OperandList gelu(Call& call) {
  if (call.choice("approximate", {"none", "tanh"}) == "none") return activate(call, {Fused::gelu});
  return unary_activation(call, gelu_by_tanh);
}

OperandList swish(Call& call) {
  const double alpha = call.number("alpha", 1);
  return unary_activation(call, [=](Term x) { return x * sigmoid(x * alpha); });
}

OperandList thresholded_relu(Call& call) {
  const double alpha = call.number("alpha", 1);
  return unary_activation(call, [=](Term x) { return if_less(alpha, x, x, 0); });
}

OperandList shrink(Call& call) {
  const double bias = call.number("bias", 0);
  const double edge = call.number("lambd", 0.5);
  return unary_activation(
      call, [=](Term x) { return if_less(x, -edge, x + bias, if_less(edge, x, x - bias, 0)); });
}

OperandList prelu(Call& call) {
  const Operand& x = call.input();
  Operand slope = call.input(1);
  // Before operator set 7, a vector has a value for each channel.
  if (call.opset() < 7 && slope.rank() == 1 && x.rank() > 2)
    slope = reshaped(call.assembler, slope, joined(slope.shape, Shape(x.rank() - 2, 1)));
  const auto body = [](const Terms& in) { return if_less(0, in[0], in[0], in[0] * in[1]); };
  return {compute(call.assembler, {"prelu", body, x.kind, ParameterRole::scale}, {x, slope})};
}

/// Before operator set 13, it runs over all axes from `axis` on.
OperandList softmax(Call& call) {
  const Operand& x = call.input();
  const bool flattens = call.opset() < 13;
  const int64_t axis = x.axis(call.integer("axis", flattens ? 1 : -1));
  const Placement placement = x.with_channels(flattens ? range(axis, x.rank()) : Ints{axis});
  return {call.assembler.apply(softmax_op, SoftmaxSettings{1, call.node.op == "LogSoftmax"}, {x},
                               placement, x.shape)};
}

/// Like every dropout layer, it works in training and only then.
OperandList dropout(Call& call) {
  call.accept("seed");  // The recipe has the seed.
  const Operand& x = call.input();
  const double ratio = call.opset() < 12   ? call.number("ratio", 0.5)
                       : call.has_input(1) ? call.scalar(1)
                                           : 0.5;
  if (!(ratio >= 0 && ratio < 1)) refuse("its ratio is {}; expected 0 or more, and below 1", ratio);
  const bool trains = call.opset() < 7
                          ? !call.flag("is_test")
                          : call.opset() >= 12 && call.has_input(2) && call.scalar(2) != 0;
  if (trains && ratio > 0) call.note_training_mode();
  OperandList results{x};
  if (ratio > 0 && !x.is_constant()) {
    const DropoutSettings settings{ratio, call.assembler.builder().site()};
    results[0] =
        call.assembler.apply(dropout_op, {settings, BatchSlice{}}, {x}, x.natural, x.shape);
  }
  if (call.wants(1) && (!trains || ratio == 0)) {
    results.push_back(expanded(call.assembler, Operand::list({1}), x.shape));
    results[1].kind = Kind::boolean;
  }
  return results;
}

const Rules activation_rules{{"Relu", [](Call& c) { return activate(c, {Fused::relu}); }},
                             {"LeakyRelu",
                              [](Call& c) {
                                return activate(c, {Fused::leaky_relu, c.number("alpha", 0.01F)});
                              }},
                             {"Elu",
                              [](Call& c) {
                                return activate(c, {Fused::elu, c.number("alpha", 1)});
                              }},
                             {"Sigmoid", [](Call& c) { return activate(c, {Fused::sigmoid}); }},
                             {"Tanh", [](Call& c) { return activate(c, {Fused::tanh}); }},
                             {"Softplus", [](Call& c) { return unary_activation(c, softplus); }},
                             {"Softsign",
                              [](Call& c) {
                                return unary_activation(
                                    c, [](Term x) { return x / (if_less(x, 0, x * -1, x) + 1); });
                              }},
                             {"HardSwish", [](Call& c) { return unary_activation(c, hardswish); }},
                             {"Mish", [](Call& c) { return unary_activation(c, mish); }},
                             {"HardSigmoid", hard_sigmoid},
                             {"Clip", clip},
                             {"Selu", selu},
                             {"Celu", celu},
                             {"Gelu", gelu},
                             {"Swish", swish},
                             {"ThresholdedRelu", thresholded_relu},
                             {"Shrink", shrink},
                             {"PRelu", prelu},
                             {"Softmax", softmax},
                             {"LogSoftmax", softmax},
                             {"Dropout", dropout}};

}  // namespace
}  // namespace convolt::onnx
