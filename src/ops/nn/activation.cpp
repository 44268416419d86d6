#include "ops/nn/activation.hpp"

#include <algorithm>
#include <array>

#include <numbers>
#include "ops/definition.hpp"

namespace convolt {
namespace {

using Kind = Activation::Kind;

constexpr std::array<std::string_view, 9> kind_names{
    "none", "relu", "relu6", "leaky_relu", "elu", "tanh", "sigmoid", "gelu", "silu"};

void forward(Operands& operands) {
  const auto x = operands.input();
  std::transform(x.begin(), x.end(), operands.output().begin(), Activation::of(operands.attrs()));
}

void backward(Operands& operands) {
  const Activation activation = Activation::of(operands.attrs());
  const auto dy = operands.input(0);
  const auto saved = operands.input(1);
  const auto dx = operands.output(0);
  const auto sums = operands.output(1);
  for_each_element(operands.problem().input(), [&](int64_t i, int64_t channel) {
    dx[i] = activation.gradient(dy[i], saved[i]);
    if (!sums.empty()) sums[channel] += dx[i];
  });
}

void gradient(Backprop& backprop) {
  const Node& node = backprop.node();
  const ValueId saved = Activation::of(node.attrs).is_monotonic() ? node.output() : node.input();
  backprop.add(activation_grad_op, node.attrs, {backprop.output_gradient(), saved},
               {backprop.gradient_for(0)});
}

std::string gelu(OnnxGraph& onnx, const std::string& x) {
  const std::string erf = onnx.add("Erf", {onnx.add("Div", {x, onnx.scalar(std::numbers::sqrt2)})});
  const std::string twice = onnx.add("Mul", {x, onnx.add("Add", {erf, onnx.scalar(1)})});
  return onnx.add("Mul", {twice, onnx.scalar(0.5)});
}

OnnxNames to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const Activation activation = Activation::of(problem.attrs);
  switch (activation.kind) {
    case Kind::none: break;
    case Kind::relu: return {onnx.add("Relu", in)};
    case Kind::relu6: return {onnx.add("Clip", {in[0], onnx.scalar(0), onnx.scalar(6)})};
    case Kind::leaky_relu: return {onnx.add("LeakyRelu", in, {{"alpha", activation.coefficient}})};
    case Kind::elu: return {onnx.add("Elu", in, {{"alpha", activation.coefficient}})};
    case Kind::tanh: return {onnx.add("Tanh", in)};
    case Kind::sigmoid: return {onnx.add("Sigmoid", in)};
    case Kind::gelu: return {gelu(onnx, in[0])};
    case Kind::silu: return {onnx.add("Mul", {in[0], onnx.add("Sigmoid", in)})};
  }
  return {in[0]};
}

template <Kind K>
LayerDef layer(std::vector<Key> keys = {}) {
  return {Activation{K}.name(), std::move(keys),
          [](ModuleBuilder& builder, const Keys& given, const ValueIds& inputs) {
            // No activation has more than one key.
            const auto& entries = given.entries();
            const Activation activation{K, entries.empty() ? 0 : given.number(entries[0].first)};
            return builder.add_node(activation_op, activation, inputs);
          }};
}

const LayerDefs layers{
    layer<Kind::relu>(),
    layer<Kind::relu6>(),
    layer<Kind::leaky_relu>({{"slope", KeyKind::number, 0.01, -unlimited, unlimited}}),
    layer<Kind::elu>({{"alpha", KeyKind::number, 1.0, -unlimited, unlimited}}),
    layer<Kind::tanh>(),
    layer<Kind::sigmoid>(),
    layer<Kind::gelu>(),
    layer<Kind::silu>()};

}  // namespace

Activation Activation::of(const Attrs& attrs) { return attrs.get_or_default<Activation>(); }

std::string_view Activation::name() const { return kind_names.at(static_cast<std::size_t>(kind)); }

const OpDef activation_op{.name = "activation",
                          .reference = forward,
                          .gradient = gradient,
                          .infer = like_input,
                          .onnx = to_onnx};
const OpDef activation_grad_op{"activation_grad", backward};

}  // namespace convolt
