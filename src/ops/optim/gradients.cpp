#include "ops/optim/gradients.hpp"

#include <algorithm>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void weigh_batch(Operands& operands) {
  const auto weight = operands.input(1);
  operands.raw_output<StepState>(0)->batch_weight = static_cast<float>(
      operands.attrs().get<BatchWeight>().factor * (weight.empty() ? 1 : weight[0]));
}

void gather(Operands& operands) {
  const StepState& state = *operands.raw_input<StepState>(2);
  if (state.overflow != 0) return;
  const auto gradient = operands.output(0);
  const auto gathered = operands.output(1);
  std::ranges::copy(operands.input(0), gradient.begin());
  std::ranges::copy(operands.input(1), gathered.begin());
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    accumulate_gradient(state, gradient[i], gathered[i]);
  }
}

void clip(Operands& operands) {
  StepState& state = *operands.raw_output<StepState>(0);
  double squares = 0;
  for (const double value : operands.input()) squares += std::pow(value / state.loss_scale, 2);
  limit_norm(state, squares, operands.attrs().get<ClipSettings>().max_norm);
}

}  // namespace

const OpDef weigh_batch_op{"weigh_batch", weigh_batch};
const OpDef accumulate_op{"accumulate", gather};
const OpDef clip_op{"clip", clip};

}  // namespace convolt
