#include "ops/optim/optimizer.hpp"

namespace convolt {

UpdateRule UpdateRule::of(const Recipe& recipe) {
  RateSchedule schedule{.shape = recipe.schedule, .warmup = recipe.warmup, .gamma = recipe.gamma};
  for (const int epoch : recipe.milestones) schedule.milestones[schedule.milestone_count++] = epoch;
  return {recipe.optimizer, recipe.momentum, recipe.nesterov, recipe.weight_decay,
          recipe.beta1,     recipe.beta2,    recipe.eps,      schedule};
}

std::vector<std::string> UpdateRule::buffers() const {
  if (optimizer == Optimizer::adamw) return {buffer::mean, buffer::mean_square};
  if (optimizer == Optimizer::sgd && momentum == 0) return {};
  return {buffer::velocity};
}

void write_working_copy(std::span<const double> weights, std::span<double> working_copy) {
  // Rounded from the master, as it will be when the master is saved and loaded.
  for (std::size_t i = 0; i < working_copy.size(); ++i) {
    working_copy[i] = static_cast<float>(weights[i]);
  }
}

}  // namespace convolt
