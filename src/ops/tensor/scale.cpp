#include "ops/tensor/scale.hpp"

#include <algorithm>
#include <cfloat>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void forward(Operands& operands) {
  const double factor = operands.attrs().number("factor");
  std::ranges::transform(operands.input(), operands.output().begin(),
                         [factor](double x) { return x * factor; });
}

void gradient(Backprop& backprop) {
  backprop.add(scale_op, backprop.attrs(), {backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

ValueId build(LayerBuilder& builder, const Attrs& keys, std::span<const ValueId> inputs) {
  return builder.add(scale_op, keys, {inputs[0]}, builder.type(inputs[0]));
}

}  // namespace

const OpDef scale_op{"scale", forward, gradient};

std::vector<LayerDef> scale_layers() {
  return {{"scale", {{"factor", KeyKind::number, {}, -FLT_MAX, FLT_MAX}}, build}};
}

}  // namespace convolt
