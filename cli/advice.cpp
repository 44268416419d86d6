#include "advice.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "convolt/evaluation.hpp"

namespace convolt::cli {

std::vector<std::string> advice_on(const Network& network) {
  const Model& model = network.model();
  const Recipe& recipe = model.recipe();
  const Recipe usual;
  const auto uses_optimizer = [&](Optimizer one) {
    return recipe.optimizer == one ||
           std::ranges::count(recipe.groups, std::optional(one), &ParameterGroup::optimizer) > 0;
  };
  const bool steps = recipe.schedule == Schedule::step ||
                     std::ranges::count(recipe.groups, std::optional(Schedule::step),
                                        &ParameterGroup::schedule) > 0;

  std::vector<std::string> lines;
  if (recipe.momentum > 0 && !uses_optimizer(Optimizer::sgd) && !uses_optimizer(Optimizer::muon)) {
    lines.emplace_back("adamw doesn't use 'momentum'; the first of its 'betas' has that part");
  }
  if ((recipe.beta1 != usual.beta1 || recipe.beta2 != usual.beta2 || recipe.eps != usual.eps) &&
      !uses_optimizer(Optimizer::adamw)) {
    lines.emplace_back("'betas' and 'eps' have no effect without 'optimizer: adamw'");
  }
  if ((!recipe.milestones.empty() || recipe.gamma != usual.gamma) && !steps) {
    lines.emplace_back("'milestones' and 'gamma' have no effect without 'schedule: step'");
  }
  if ((recipe.precision == Precision::f16 || recipe.precision == Precision::bf16) &&
      network.device().name() == "cpu") {
    lines.emplace_back("the CPU converts 16-bit types for each kernel; --precision f32 is faster");
  }
  const std::int64_t outputs = output_shape(model)[0];
  if (!model.class_names().empty() && outputs > model.class_count() && model.task() != "detect") {
    lines.push_back(fmt::format(
        "the last layer has {} outputs for {} classes; 'features: classes' makes it fit", outputs,
        model.class_count()));
  }
  return lines;
}

}  // namespace convolt::cli
