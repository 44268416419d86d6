#include "tasks/regress/regress.hpp"

#include <cmath>

#include "core/convert.hpp"
#include "core/internals.hpp"
#include "data/provenance.hpp"
#include "formats/bytes.hpp"
#include "frontends/onnx/onnx_model.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/regress/regression_metrics.hpp"
#include "tasks/regress/targets.hpp"

namespace convolt {
namespace {

/// Whether the model starts with a head that gives these numbers, as far as can be told.
bool has_trained_head(const Model& model, const Dataset& data) {
  const Provenance& weights = provenance_of(model);
  if (weights.file.empty()) {
    const auto& graph = Internals::base(model);
    const bool gives_probabilities = graph != nullptr && graph->without_last_activation();
    return model.has_weights() && !gives_probabilities && model.untrained_layers().empty();
  }
  const bool is_convolts = !weights.record.runs.empty() || is_in_run_folder(weights.file);
  return is_convolts && (weights.classes.empty() || weights.classes == data.classes);
}

/// Whether the targets are of the magnitude that the scale was made for.
bool fits(const TargetScale& scale, const TargetScale& targets) {
  for (std::size_t c = 0; c < std::min(scale.std.size(), targets.std.size()); ++c) {
    const double spread = targets.std[c] / scale.std[c];
    const double shift = std::abs(targets.mean[c] - scale.mean[c]) / scale.std[c];
    if (shift > 5 || spread > 5 || spread < 0.05) return false;
  }
  return true;
}

class Regression final : public TargetTask {
 public:
  std::vector<std::string> metric_names() const override { return {"r2", "mae"}; }

  void check(const Dataset& data) const override {
    if (!data.train.has_targets())
      reject("the task regress needs numbers, but the data has a class for each example");
    TargetTask::check(data);
  }

  /// A head that was trained on these columns keeps the scale that it has learnt, or else goes on
  /// giving the data's own units.
  void complete(Model& model, const Dataset& data) const override {
    const bool has_others = provenance_of(model).gets_fresh_head ||
                            (!model.class_names().empty() && model.class_names() != data.classes);
    TargetTask::complete(model, data);
    TargetScale& scale = model.target_scale();
    const bool has_scale = !has_others && std::ssize(scale.mean) == model.class_count();
    if (data.target_scale) {
      if (!has_scale) scale = *data.target_scale;
      return;
    }
    TargetScale measured = measure_targets(data.train.targets.to(DType::f32));
    for (double& deviation : measured.std) deviation = deviation > 1e-30 ? deviation : 1;
    const bool is_trained = !has_others && has_trained_head(model, data);
    const bool stays = is_trained ? !has_scale || fits(scale, measured) : has_scale;
    if (!stays) scale = measured;
  }
};

class RegressionObjective final : public TargetObjective {
 public:
  RegressionObjective(const Model& model, std::shared_ptr<const Module> module)
      : TargetObjective(model, std::move(module)), scale_(model.target_scale()) {}

  NamedTensors fields(const Examples& examples, int64_t count) const override {
    NamedTensors fields = TargetObjective::fields(examples, count);
    if (scale_.mean.empty()) return fields;
    Tensor& targets = fields.at(binding::labels);
    targets = targets.clone();
    const Extents e = type_of(targets).extents();
    for (int64_t i = 0; float& value : targets.values()) {
      const int64_t c = i++ / e.positions % e.channels;
      value = static_cast<float>((value - scale_.mean[c]) / scale_.std[c]);
    }
    return fields;
  }

  ValueIds loss_values() const override {
    const ValueId output = module().outputs[0].value;
    return {scale_.mean.empty() ? output : module().producer(output)->input()};
  }

  double loss_of_guessing(const Examples& examples) const override {
    if (!examples.has_targets()) return 0.25;
    const std::vector<double> deviations =
        measure_targets(fields(examples, examples.size()).at(binding::labels)).std;
    double sum = 0;
    for (const double deviation : deviations) sum += deviation * deviation;
    return sum / static_cast<double>(deviations.size());
  }

  std::vector<Prediction> results(std::span<const Tensor> outputs, const std::vector<std::string>&,
                                  const PredictionOptions&) const override {
    return predictions_of(module(), Loss::mse, outputs[0], {}, 0);
  }

 private:
  std::unique_ptr<Metrics> target_metrics(const Examples& examples, Tensor targets) const override {
    return std::make_unique<RegressionMetrics>(examples, std::move(targets), scale_);
  }

  TargetScale scale_;
};

}  // namespace

const Task& regression() {
  static const Regression task;
  return task;
}

std::shared_ptr<const Objective> regression_objective(const Model& model,
                                                      std::shared_ptr<const Module> module) {
  return std::make_shared<RegressionObjective>(model, std::move(module));
}

}  // namespace convolt
