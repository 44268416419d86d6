#include <algorithm>

#include "convolt/training.hpp"
#include "core/fail.hpp"
#include "core/internals.hpp"
#include "core/tensor_type.hpp"
#include "data/class_order.hpp"
#include "data/input_range.hpp"
#include "data/provenance.hpp"
#include "frontends/hub/pretrained.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "frontends/yaml/module_of.hpp"
#include "objective/task.hpp"
#include "session/inputs.hpp"

namespace convolt {
namespace {

/// 12 bits in a 16-bit file span a sixteenth of its range. Under a normalisation that was made for
/// photographs, the network would see next to nothing of them.
bool is_too_faint(const Normalization& measured, const std::vector<double>& stated) {
  return !stated.empty() && std::ranges::max(measured.std) < std::ranges::min(stated) / 8;
}

bool is_too_loud(const Normalization& measured, const std::vector<double>& stated) {
  return !stated.empty() && std::ranges::min(measured.std) > std::ranges::max(stated) * 6;
}

Normalization normalization_for(const Dataset& data, const Model& model) {
  Normalization stated = model.normalization();
  const DType dtype = data.train.inputs.dtype();
  // Floats go in as they are, and what is made from the run, such as an export, must know that.
  if (!is_pixel(dtype)) return {};
  // Measuring would say nothing about what the weights were trained on.
  if (colours_of(model) == Colours::unknown) refuse_pixels();
  const bool is_foreign = is_on_another_scale(model, data.train);
  const bool may_misfit = dtype == DType::u16 || is_foreign;
  if (!may_misfit && !stated.mean.empty() && !stated.std.empty()) return stated;
  const bool is_known = !data.normalization.mean.empty() && !data.normalization.std.empty();
  Normalization measured = is_known ? data.normalization : measure_normalization(data.train);
  measured.bgr = stated.bgr;
  const auto& built_in = Internals::built_in_normalization(model);
  const std::vector<double>& spread = built_in ? built_in->std : stated.std;
  if ((may_misfit && is_too_faint(measured, spread)) ||
      (is_foreign && is_too_loud(measured, spread))) {
    if (!built_in) return measured;
    fail(ErrorCode::invalid_data,
         "{} has a normalisation built in that doesn't suit the range of these pixels; start from "
         "the run that it was exported from",
         model.origin());
  }
  if (stated.mean.empty()) stated.mean = measured.mean;
  if (stated.std.empty()) stated.std = measured.std;
  return stated;
}

/// Classes that are only numbered could be any.
bool has_head_for_other_classes(const Model& model) {
  const Provenance& weights = provenance_of(model);
  const auto& own = Internals::pretrained(model);
  std::error_code ignored;
  const bool are_own = weights.file.empty() ||
                       (own && std::filesystem::equivalent(own->file(), weights.file, ignored));
  return model.has_weights() && are_own && !are_numerals(weights.classes) &&
         !are_numerals(model.class_names()) && weights.classes != model.class_names();
}

/// Whether the loss would read what an imported graph's last softmax or sigmoid has made of the
/// scores. Only a squared error on targets as they are can mean that.
bool needs_bare_scores(const Model& model) {
  if (model.recipe().loss == Loss::mse) return !model.target_scale().mean.empty();
  const std::shared_ptr<const Module> module = module_of(model);
  return objective_of(model, module)->loss_values() == module->output_values();
}

}  // namespace

DataOptions data_options(const Model& model, DataOptions options) {
  options.input = model.input();
  options.crop = model.crop();
  options.seed = model.recipe().seed;
  options.targets = task_of(model).takes_targets();
  options.task = model.task();
  options.ignored = model.ignored();
  options.class_order = model.class_names();
  options.provenance = Internals::provenance(model);
  return options;
}

Model for_task_of(Model model, const Dataset& data) {
  const bool is_open =
      model.task().empty() && (model.classifies() || model.task_name() == data.task);
  if (is_open && !data.task.empty()) model.set_task(data.task);
  return model;
}

Model complete(Model model, const Dataset& data) {
  const Tensor& inputs = data.train.inputs;
  if (data.train.size() == 0 || inputs.shape().size() < 2) {
    fail(ErrorCode::invalid_data, "the data has no training examples");
  }
  model = for_task_of(std::move(model), data);
  const Task& task = task_of(model);
  task.check(data);
  if (model.input().empty()) model.set_input(without_batch(inputs.shape()));
  task.complete(model, data);
  // The run's copy of the graph then lacks it too.
  if (auto& base = Internals::base(model); base != nullptr && needs_bare_scores(model)) {
    if (auto bare = base->without_last_activation()) base = std::move(bare);
  }
  if (has_head_for_other_classes(model)) model.reset_head();
  model.normalization() = normalization_for(data, model);
  return model;
}

}  // namespace convolt
