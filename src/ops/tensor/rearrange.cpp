#include "ops/tensor/rearrange.hpp"

#include <algorithm>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void copy(Operands& operands) {
  const auto x = operands.input();
  std::copy(x.begin(), x.end(), operands.output().begin());
}

/// Each of the two operators is undone by itself.
void gradient(Backprop& backprop) {
  backprop.add(*backprop.node().op, {}, {backprop.output_gradient()}, {backprop.gradient_for(0)});
}

ValueId build_flatten(LayerBuilder& builder, const Keys&, std::span<const ValueId> inputs) {
  const TensorType type = builder.type(inputs[0]);
  ValueId x = inputs[0];
  if (type.rank() == 2) return x;
  if (!type.lies_as(Layout::channels_first)) {
    x = builder.add(convert_op, {}, {x}, type.with(Layout::channels_first));
  }
  return builder.add(reshape_op, {}, {x},
                     type.with(Shape{type.shape[0], type.size() / type.shape[0]}));
}

const LayerDefs layers{{"flatten", {}, build_flatten}};

}  // namespace

const OpDef convert_op{"convert", copy, gradient};
const OpDef reshape_op{"reshape", nullptr, gradient};

}  // namespace convolt
