#include "session/step/step_spec.hpp"

#include "frontends/yaml/module_of.hpp"
#include "objective/task.hpp"
#include "session/tables.hpp"

namespace convolt {

StepSpec StepSpec::of(const Model& model, Target target) {
  const std::shared_ptr<const Module> module = module_of(model);
  check_tables(*module, model.recipe());
  return {module, objective_of(model, module), model.recipe(), KeyPlaces(model), std::move(target)};
}

const Objective& StepSpec::expect_objective() const {
  if (objective == nullptr) expect_single_ports(*module);
  return *objective;
}

std::optional<LossScaling> StepSpec::loss_scaling() const {
  if (target.dtype == DType::f16 && !recipe.loss_scale) return LossScaling{};
  return recipe.loss_scale;
}

}  // namespace convolt
