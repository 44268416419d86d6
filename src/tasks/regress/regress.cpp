#include "tasks/regress/regress.hpp"

#include <cmath>

#include "core/convert.hpp"
#include "formats/bytes.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/regress/regression_metrics.hpp"
#include "tasks/regress/targets.hpp"

namespace convolt {
namespace {

class Regression final : public TargetTask {
 public:
  std::vector<std::string> metric_names() const override { return {"r2", "mae"}; }

  void check(const Dataset& data) const override {
    if (!data.train.has_targets())
      reject("the task regress needs numbers, but the data has a class for each example");
    TargetTask::check(data);
  }

  /// A head that was trained on these columns keeps the scale that it has learnt.
  void complete(Model& model, const Dataset& data) const override {
    const bool has_others = !model.class_names().empty() && model.class_names() != data.classes;
    TargetTask::complete(model, data);
    TargetScale& scale = model.target_scale();
    if (!has_others && std::ssize(scale.mean) == model.class_count()) return;
    scale = measure_targets(data.train.targets.to(DType::f32));
    for (double& deviation : scale.std) deviation = deviation > 1e-30 ? deviation : 1;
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
