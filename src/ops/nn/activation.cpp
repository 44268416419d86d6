#include "ops/nn/activation.hpp"

#include <algorithm>
#include <array>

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

template <Kind K>
LayerDef layer(std::vector<Key> keys = {}) {
  return {Activation{K}.name(), std::move(keys),
          [](LayerBuilder& builder, const Keys& given, std::span<const ValueId> inputs) {
            // No activation has more than one key.
            const auto& entries = given.entries();
            const Activation activation{K, entries.empty() ? 0 : given.number(entries[0].first)};
            return builder.add(activation_op, activation, {inputs[0]}, builder.type(inputs[0]));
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

const OpDef activation_op{"activation", forward, gradient};
const OpDef activation_grad_op{"activation_grad", backward};

}  // namespace convolt
