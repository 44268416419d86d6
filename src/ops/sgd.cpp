#include "ops/sgd.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

void update(Operands& operands) {
  const StepState& state = *operands.raw_input<StepState>(Sgd::state);
  if (state.overflow != 0) return;
  const Sgd sgd = Sgd::of(operands.attrs());
  const double rate = sgd.schedule.rate(state);
  const auto gradient = operands.input(Sgd::gradient);
  const auto weights = operands.input(Sgd::weights);
  const auto velocity = operands.input(Sgd::velocity);
  const auto new_weights = operands.output(Sgd::new_weights);
  const auto new_velocity = operands.output(Sgd::new_velocity);
  const auto working_copy = operands.output(Sgd::working_copy);
  for (int64_t i = 0; i < std::ssize(weights); ++i) {
    double speed = or_zero(velocity, i);
    new_weights[i] = weights[i];
    sgd.apply(rate, gradient[i] / state.loss_scale, new_weights[i], speed);
    if (!new_velocity.empty()) new_velocity[i] = speed;
    // Rounded from the master, as it will be when the master is saved and loaded.
    if (!working_copy.empty()) working_copy[i] = static_cast<float>(new_weights[i]);
  }
}

}  // namespace

const OpDef sgd_op{"sgd", update};

Attrs Sgd::attrs_of(const Recipe& recipe) {
  return {{"momentum", recipe.momentum},
          {"nesterov", recipe.nesterov},
          {"weight_decay", recipe.weight_decay},
          {"schedule", static_cast<int64_t>(recipe.schedule)},
          {"warmup", recipe.warmup},
          {"gamma", recipe.gamma},
          {"milestones", Ints(recipe.milestones.begin(), recipe.milestones.end())}};
}

Sgd Sgd::of(const Attrs& attrs) {
  RateSchedule schedule{static_cast<Schedule>(attrs.integer("schedule")), attrs.number("warmup"),
                        attrs.number("gamma")};
  for (const int64_t epoch : attrs.integers("milestones")) {
    schedule.milestones[schedule.milestone_count++] = static_cast<int>(epoch);
  }
  return {attrs.number("momentum"), attrs.flag("nesterov"), attrs.number("weight_decay"), schedule};
}

}  // namespace convolt
