// Which task and which objective a model has. This is the only file outside a task's folder that
// names it.

#include "objective/task.hpp"
#include "tasks/classify/classify.hpp"
#include "tasks/nce/nce.hpp"
#include "tasks/regress/regress.hpp"
#include "tasks/segment/segment.hpp"

namespace convolt {

const Task& task_of(const Model& model) {
  if (model.task() == "segment") return segmentation();
  return model.recipe().loss == Loss::cross_entropy ? classification() : regression();
}

std::shared_ptr<const Objective> objective_of(const Model& model,
                                              const std::shared_ptr<const Module>& module) {
  if (auto nce = nce_objective(model, module)) return nce;
  if (module->inputs.size() > 1 || module->outputs.size() > 1) return nullptr;
  if (model.task() == "segment") return pixel_objective(model, module);
  if (model.recipe().loss != Loss::cross_entropy) return target_objective(model, module);
  return std::make_shared<CrossEntropyObjective>(model, module);
}

}  // namespace convolt
