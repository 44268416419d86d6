#include "ops/nn/dropout.hpp"

#include <algorithm>
#include <cmath>

#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"
#include "ops/input/batch_slice.hpp"

namespace convolt {
namespace {

void dropout_forward(Operands& operands) {
  const DropoutMask mask = DropoutMask::of(operands.problem());
  const Extents e = operands.problem().input().extents();
  const StepState& state = *operands.raw_input<StepState>(1);
  const auto x = operands.input();
  const auto y = operands.output();
  for_each_element(operands.problem().input(), [&](int64_t i, int64_t channel) {
    const int64_t row = i / (e.channels * e.positions) * e.positions + i % e.positions;
    const auto index = static_cast<int>(channel % DropoutMask::group);
    if (mask.keeps(mask.bits(state, row, channel), index)) y[i] = x[i] * mask.scale;
  });
}

void dropout_gradient(Backprop& backprop) {
  backprop.add(dropout_op, backprop.attrs(), {backprop.output_gradient(), backprop.node().input(1)},
               {backprop.gradient_for(0)});
}

void specialize_dropout(const Specialization& lowering) {
  Node& node = lowering.node;
  if (lowering.training) {
    node.set_input(1, state_of(lowering.graph));
  } else {
    node.op = nullptr;
  }
}

template <const OpDef& Op>
ValueIds build_dropout(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  if (keys.number("p") == 0) return inputs;
  return builder.add_node(Op, {DropoutSettings{keys.number("p"), builder.site()}, BatchSlice{}},
                          inputs);
}

/// Stochastic depth (Huang et al., 2016) multiplies each example by the dropout of a 1.
void specialize_path(const Specialization& lowering) {
  Node& node = lowering.node;
  node.op = nullptr;
  if (!lowering.training) return;
  Graph& graph = lowering.graph;
  const TensorType x = graph.type(node.input());
  const TensorType column{DType::f32, {x.shape[0], 1}};
  const ValueId ones = graph.add_value(column);
  const ValueId factors = graph.add_value(column);
  FormulaBuilder builder({x, column});
  graph.nodes.push_back(
      {&formula_op, builder.finish("ones", {1}), {}, {ones}, node.segment, node.layer});
  graph.nodes.push_back(
      {&dropout_op, node.attrs, {ones, state_of(graph)}, {factors}, node.segment, node.layer});
  node.op = &formula_op;
  node.attrs = builder.finish("drop_path", {builder.input(0) * builder.input(1)});
  node.set_input(1, factors);
}

/// It stands only in a Module, which describes inference.
const OpDef drop_path_op{
    .name = "drop_path",
    .reference =
        [](Operands& operands) { std::ranges::copy(operands.input(), operands.output().begin()); },
    .infer = like_input,
    .specialize = specialize_path};

const LayerDefs dropout_layers{
    {"dropout", {{"p", KeyKind::number, 0.5, 0, 1}}, build_dropout<dropout_op>},
    {"drop_path", {{"p", KeyKind::number, {}, 0, 1}}, build_dropout<drop_path_op>}};

}  // namespace

const OpDef dropout_op{.name = "dropout",
                       .reference = dropout_forward,
                       .gradient = dropout_gradient,
                       .infer = like_input,
                       .specialize = specialize_dropout};

DropoutMask DropoutMask::of(const Problem& problem) {
  const auto [p, site, channels] = problem.attrs.get<DropoutSettings>();
  const int64_t first = problem.attrs.get<BatchSlice>().first;
  return {.site = static_cast<uint32_t>(site),
          .threshold = static_cast<uint32_t>(std::lround(p * 65536)),
          .scale = p < 1 ? 1 / (1 - p) : 0,
          .groups_per_row =
              ceil_div(channels > 0 ? channels : problem.input().extents().channels, group),
          .first_row = first * problem.input().extents().positions};
}

}  // namespace convolt
