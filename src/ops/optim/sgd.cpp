#include "ops/optim/sgd.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

void sgd_update(Operands& operands) {
  const StepState& state = *operands.raw_input<StepState>(Sgd::state);
  if (!state.updates_weights()) return;
  const UpdateRule rule = operands.attrs().get<UpdateRule>();
  const double rate = rule.schedule.rate(state);
  const auto gradient = operands.input(Sgd::gradient);
  const auto weights = operands.input(Sgd::weights);
  const auto velocity = operands.input(Sgd::velocity);
  const auto new_weights = operands.output(Sgd::new_weights);
  const auto new_velocity = operands.output(Sgd::new_velocity);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    double speed = or_zero(velocity, i);
    new_weights[i] = weights[i];
    Sgd::apply(rule, rate, gradient[i] * state.gradient_factor(), new_weights[i], speed);
    if (!new_velocity.empty()) new_velocity[i] = speed;
  }
  write_working_copy(new_weights, operands.output(Sgd::working_copy));
}

}  // namespace

const OpDef sgd_op{"sgd", sgd_update};

}  // namespace convolt
