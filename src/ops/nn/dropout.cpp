#include "ops/nn/dropout.hpp"

#include <cmath>

#include "ops/definition.hpp"
#include "ops/input/batch_slice.hpp"

namespace convolt {
namespace {

void forward(Operands& operands) {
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

void gradient(Backprop& backprop) {
  backprop.add(dropout_op, backprop.attrs(), {backprop.output_gradient(), backprop.node().input(1)},
               {backprop.gradient_for(0)});
}

void specialize(const Specialization& lowering) {
  Node& node = lowering.node;
  if (lowering.training) {
    node.set_input(1, state_of(lowering.graph));
  } else {
    node.op = nullptr;
  }
}

ValueIds build(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  if (keys.number("p") == 0) return inputs;
  return builder.add_node(
      dropout_op, {DropoutSettings{keys.number("p"), builder.site()}, BatchSlice{}}, inputs);
}

const LayerDefs layers{{"dropout", {{"p", KeyKind::number, 0.5, 0, 1}}, build}};

}  // namespace

const OpDef dropout_op{.name = "dropout",
                       .reference = forward,
                       .gradient = gradient,
                       .infer = like_input,
                       .specialize = specialize};

DropoutMask DropoutMask::of(const Problem& problem) {
  const auto [p, site] = problem.attrs.get<DropoutSettings>();
  const int64_t first = problem.attrs.get<BatchSlice>().first;
  return {.site = static_cast<uint32_t>(site),
          .threshold = static_cast<uint32_t>(std::lround(p * 65536)),
          .scale = p < 1 ? 1 / (1 - p) : 0,
          .groups_per_row = ceil_div(problem.input().extents().channels, group),
          .first_row = first * problem.input().extents().positions};
}

}  // namespace convolt
