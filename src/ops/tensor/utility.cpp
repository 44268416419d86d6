#include "ops/tensor/utility.hpp"

#include <cmath>
#include <cstring>

#include "core/convert.hpp"
#include "ops/definition.hpp"
#include "ops/optim/step.hpp"

namespace convolt {
namespace {

void blend(Operands& operands) {
  const double alpha = operands.attrs().get<BlendSettings>().alpha;
  const double beta = operands.attrs().get<BlendSettings>().beta;
  const auto x = operands.input(0);
  const auto old = beta == 0 ? std::span<const double>() : operands.input(1);
  const auto y = operands.output();
  for (int64_t i = 0; i < std::ssize(y); ++i) y[i] = alpha * x[i] + beta * or_zero(old, i);
}

void advance_draw(Operands& operands) { ++operands.raw_output<StepState>(0)->draw; }

std::span<const Stretch> stretches_of(const Operands& operands) {
  return {operands.raw_input<Stretch>(0), operands.problem().input().bytes() / sizeof(Stretch)};
}

void unscale(Operands& operands) {
  StepState& state = *operands.raw_output<StepState>(0);
  std::vector<double> values;
  for (const Stretch& stretch : stretches_of(operands)) {
    const TensorType type{stretch.dtype, {stretch.size}};
    values.resize(stretch.size);
    convert(stretch.data, type, values.data(), type.with(DType::f64));
    for (double& value : values) value /= state.loss_scale;
    convert(values.data(), type.with(DType::f64), stretch.data, type);
    // A scale below 1 can make a value overflow only now, as it is rounded.
    convert(stretch.data, type, values.data(), type.with(DType::f64));
    for (const double value : values) state.overflow |= std::isfinite(value) ? 0 : 1;
  }
}

void zero_on_overflow(Operands& operands) {
  if (operands.raw_input<StepState>(1)->overflow == 0) return;
  for (const Stretch& stretch : stretches_of(operands)) {
    std::memset(stretch.data, 0, stretch.size * size_of(stretch.dtype));
  }
}

void update_scale(Operands& operands) {
  update_loss_scale(*operands.raw_output<StepState>(0), operands.attrs().get<LossScaling>());
}

}  // namespace

const OpDef blend_op{"blend", blend};
const OpDef advance_draw_op{"advance_draw", advance_draw};
const OpDef unscale_op{"unscale", unscale};
const OpDef zero_on_overflow_op{"zero_on_overflow", zero_on_overflow};
const OpDef update_scale_op{"update_scale", update_scale};

}  // namespace convolt
