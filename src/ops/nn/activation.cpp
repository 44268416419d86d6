#include "ops/nn/activation.hpp"

#include <algorithm>
#include <array>

#include <numbers>
#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"
#include "ops/nn/formula_layers.hpp"
#include "ops/nn/weighted.hpp"

namespace convolt {
namespace {

using Kind = Activation::Kind;

constexpr std::array<std::string_view, 9> kind_names{
    "none", "relu", "relu6", "leaky_relu", "elu", "tanh", "sigmoid", "gelu", "silu"};

void activation_forward(Operands& operands) {
  const auto x = operands.input();
  std::transform(x.begin(), x.end(), operands.output().begin(), Activation::of(operands.attrs()));
}

void activation_backward(Operands& operands) {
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

void activation_gradient(Backprop& backprop) {
  const Node& node = backprop.node();
  const ValueId saved = Activation::of(node.attrs).is_monotonic() ? node.output() : node.input();
  backprop.add(activation_grad_op, node.attrs, {backprop.output_gradient(), saved},
               {backprop.gradient_for(0)});
}

std::optional<Formula> formula(const Problem& problem) {
  const Activation activation = Activation::of(problem.attrs);
  FormulaBuilder builder(problem.inputs);
  return builder.finish(std::string(activation.name()), {activation.formula(builder.input())});
}

std::optional<Formula> gradient_formula(const Problem& problem) {
  const Activation activation = Activation::of(problem.attrs);
  FormulaBuilder builder(problem.inputs);
  const Term dx = activation.gradient_formula(builder.input(0), builder.input(1));
  return builder.finish(fmt::format("{}_grad", activation.name()),
                        std::vector(problem.outputs.size(), dx));
}

std::string gelu(OnnxGraph& onnx, const std::string& x) {
  const std::string erf = onnx.add("Erf", {onnx.add("Div", {x, onnx.scalar(std::numbers::sqrt2)})});
  const std::string twice = onnx.add("Mul", {x, onnx.add("Add", {erf, onnx.scalar(1)})});
  return onnx.add("Mul", {twice, onnx.scalar(0.5)});
}

OnnxNames activation_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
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

ValueIds build_gelu(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  if (keys.text("approximate") == "none")
    return builder.add_node(activation_op, Activation{Kind::gelu}, inputs);
  return {
      add_formula(builder, "gelu", inputs, [](const Terms& in) { return gelu_by_tanh(in[0]); })};
}

const Key approximate_key{.name = "approximate",
                          .kind = KeyKind::choice,
                          .fallback = std::string("none"),
                          .choices = {"none", "tanh"}};

const LayerDefs activation_layers{
    layer<Kind::relu>(),
    layer<Kind::relu6>(),
    layer<Kind::leaky_relu>({{"slope", KeyKind::number, 0.01, -unlimited, unlimited}}),
    layer<Kind::elu>({{"alpha", KeyKind::number, 1.0, -unlimited, unlimited}}),
    layer<Kind::tanh>(),
    layer<Kind::sigmoid>(),
    {"gelu", {approximate_key}, build_gelu},
    layer<Kind::silu>()};

}  // namespace

Activation Activation::of(const Attrs& attrs) { return attrs.get_or_default<Activation>(); }

std::string_view Activation::name() const { return kind_names.at(static_cast<std::size_t>(kind)); }

Term Activation::formula(Term x) const {
  using namespace term;
  switch (kind) {
    case Kind::none: break;
    case Kind::relu: return if_less(x, 0, 0, x);
    case Kind::relu6: return if_less(x, 0, 0, if_less(6, x, 6, x));
    case Kind::leaky_relu: return if_less(0, x, x, x * coefficient);
    case Kind::elu: return if_less(0, x, x, expm1(x) * coefficient);
    case Kind::tanh: return tanh(x);
    case Kind::sigmoid: return sigmoid(x);
    case Kind::gelu: return x * term::normal_cdf(x);
    case Kind::silu: return x * sigmoid(x);
  }
  return x;
}

Term Activation::gradient_formula(Term dy, Term saved) const {
  using namespace term;
  switch (kind) {
    case Kind::none: break;
    case Kind::relu: return if_at_most(saved, 0, 0, dy);
    case Kind::relu6: return if_at_most(saved, 0, 0, if_at_most(6, saved, 0, dy));
    case Kind::leaky_relu: return if_less(0, saved, dy, dy * coefficient);
    case Kind::elu:
      return if_less(0, saved, dy,
                     dy * (is_monotonic() ? saved + coefficient : exp(saved) * coefficient));
    case Kind::tanh: return (1 - saved * saved) * dy;
    case Kind::sigmoid: return saved * (1 - saved) * dy;
    case Kind::gelu: return (term::normal_cdf(saved) + saved * normal_density(saved)) * dy;
    case Kind::silu: return sigmoid(saved) * (1 + saved * (1 - sigmoid(saved))) * dy;
  }
  return dy;
}

const OpDef activation_op{.name = "activation",
                          .reference = activation_forward,
                          .gradient = activation_gradient,
                          .infer = like_input,
                          .onnx = activation_to_onnx,
                          .formula = formula};
const OpDef activation_grad_op{
    .name = "activation_grad", .reference = activation_backward, .formula = gradient_formula};

bool is_activation(const Node* node, Activation::Kind kind) {
  return node != nullptr && node->op == &activation_op && Activation::of(node->attrs).kind == kind;
}

Node detach_sums(Node& activation_grad) {
  Node sum{&per_channel_sum_op,        {},
           {activation_grad.output()}, {activation_grad.output(1)},
           activation_grad.segment,    activation_grad.layer};
  activation_grad.outputs.resize(1);
  return sum;
}

}  // namespace convolt
