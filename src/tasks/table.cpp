// Which task and which objective a model has. No other file includes a task's folder.

#include "objective/task.hpp"
#include "tasks/classify/classify.hpp"
#include "tasks/detect/detect.hpp"
#include "tasks/multilabel/multilabel.hpp"
#include "tasks/nce/nce.hpp"
#include "tasks/regress/regress.hpp"
#include "tasks/regress/targets.hpp"
#include "tasks/segment/segment.hpp"

namespace convolt {

const Task& task_named(std::string_view name) {
  if (name == "detect") return detection();
  if (name == "segment") return segmentation();
  if (name == "regress") return regression();
  return name == "multilabel" ? multilabel() : classification();
}

const Task& task_of(const Model& model) {
  // With only a loss for targets, the data may still have one class for each example.
  if (model.task().empty() && !model.classifies()) return any_targets();
  return task_named(model.task());
}

std::shared_ptr<const Objective> objective_of(const Model& model,
                                              const std::shared_ptr<const Module>& module) {
  if (auto nce = nce_objective(model, module)) return nce;
  if (module->inputs.size() > 1 || module->outputs.size() > 1) return nullptr;
  if (model.task() == "detect") return box_objective(model, module);
  if (model.task() == "segment") return pixel_objective(model, module);
  if (model.recipe().loss == Loss::bce) return multilabel_objective(model, module);
  if (model.recipe().loss == Loss::mse) return regression_objective(model, module);
  return std::make_shared<CrossEntropyObjective>(model, module);
}

}  // namespace convolt
