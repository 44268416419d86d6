#include "ops/tensor/scale.hpp"

#include <algorithm>
#include <cfloat>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void forward(Operands& operands) {
  const double factor = operands.attrs().get<ScaleSettings>().factor;
  std::ranges::transform(operands.input(), operands.output().begin(),
                         [factor](double x) { return x * factor; });
}

void gradient(Backprop& backprop) {
  backprop.add(scale_op, backprop.attrs(), {backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

ValueId build(LayerBuilder& builder, const Keys& keys, std::span<const ValueId> inputs) {
  return builder.add(scale_op, ScaleSettings{keys.number("factor")}, {inputs[0]},
                     builder.type(inputs[0]));
}

const LayerDefs layers{{"scale", {{"factor", KeyKind::number, {}, -FLT_MAX, FLT_MAX}}, build}};

}  // namespace

const OpDef scale_op{"scale", forward, gradient};

}  // namespace convolt
