#include "ops/optim/muon.hpp"

#include <numeric>

#include "ops/definition.hpp"

namespace convolt {
namespace {

double norm_of(std::span<const double> values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

void find_direction(Operands& operands) {
  using Slot = MuonDirection;
  const StepState& state = *operands.raw_input<StepState>(Slot::state);
  const auto direction = operands.output(Slot::direction);
  const auto weight_norm = operands.output(Slot::weight_norm);
  if (!state.updates_weights()) return;
  const UpdateRule rule = operands.attrs().get<UpdateRule>();
  const auto gradient = operands.input(Slot::gradient);
  const auto velocity = operands.input(Slot::velocity);
  const auto new_velocity = operands.output(Slot::new_velocity);
  for (std::size_t i = 0; i < gradient.size(); ++i) {
    const double slope = gradient[i] * state.gradient_factor();
    new_velocity[i] = rule.momentum * velocity[i] + slope;
    direction[i] = MuonDirection::of(rule, slope, new_velocity[i]);
  }
  const double norm = norm_of(direction) + MuonDirection::eps;
  for (double& value : direction) value /= norm;
  weight_norm[0] = norm_of(operands.input(Slot::weights));
}

void polynomial(Operands& operands) {
  const int64_t side = operands.problem().output().shape[0];
  const auto first = operands.input(0);
  const auto second = operands.input(1);
  const auto result = operands.output();
  for (int64_t i = 0; i < side * side; ++i) {
    result[i] = MuonPolynomial::at(i / side == i % side, first[i], second[i]);
  }
}

void apply(Operands& operands) {
  using Slot = MuonApply;
  const StepState& state = *operands.raw_input<StepState>(Slot::state);
  if (!state.updates_weights()) return;
  const auto step =
      MuonApply::of(operands.attrs().get<UpdateRule>(), state, operands.problem().input().shape[0],
                    operands.input(Slot::weight_norm)[0]);
  const auto weights = operands.input(Slot::weights);
  const auto direction = operands.input(Slot::direction);
  const auto new_weights = operands.output(Slot::new_weights);
  for (std::size_t i = 0; i < weights.size(); ++i) {
    new_weights[i] = step.kept * weights[i] - step.rate * direction[i];
  }
  write_working_copy(new_weights, operands.output(Slot::working_copy));
}

}  // namespace

const OpDef muon_direction_op{"muon_direction", find_direction};
const OpDef muon_polynomial_op{"muon_polynomial", polynomial};
const OpDef muon_apply_op{"muon_apply", apply};

}  // namespace convolt
