#include "ops/optim/optimizer.hpp"

namespace convolt {
namespace {

template <class List>
void set_milestones(RateSchedule& schedule, const List& epochs) {
  for (const auto epoch : epochs) {
    schedule.milestones[schedule.milestone_count++] = static_cast<int>(epoch);
  }
}

}  // namespace

UpdateRule UpdateRule::of(const Recipe& recipe) {
  RateSchedule schedule{.shape = recipe.schedule, .warmup = recipe.warmup, .gamma = recipe.gamma};
  set_milestones(schedule, recipe.milestones);
  return {recipe.optimizer, recipe.momentum, recipe.nesterov, recipe.weight_decay,
          recipe.beta1,     recipe.beta2,    recipe.eps,      schedule};
}

UpdateRule UpdateRule::of(const Attrs& attrs) {
  RateSchedule schedule{attrs.number("peak"), static_cast<Schedule>(attrs.integer("schedule")),
                        static_cast<int>(attrs.integer("epochs")), attrs.number("warmup"),
                        attrs.number("gamma")};
  set_milestones(schedule, attrs.integers("milestones"));
  return {static_cast<Optimizer>(attrs.integer("optimizer")),
          attrs.number("momentum"),
          attrs.flag("nesterov"),
          attrs.number("weight_decay"),
          attrs.number("beta1"),
          attrs.number("beta2"),
          attrs.number("eps"),
          schedule};
}

Attrs UpdateRule::attrs() const {
  return {
      {"optimizer", static_cast<int64_t>(optimizer)},
      {"momentum", momentum},
      {"nesterov", nesterov},
      {"weight_decay", weight_decay},
      {"beta1", beta1},
      {"beta2", beta2},
      {"eps", eps},
      {"peak", schedule.peak},
      {"schedule", static_cast<int64_t>(schedule.shape)},
      {"epochs", int64_t{schedule.epochs}},
      {"warmup", schedule.warmup},
      {"gamma", schedule.gamma},
      {"milestones", Ints(schedule.milestones, schedule.milestones + schedule.milestone_count)}};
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
