#include "tasks/multilabel/multilabel.hpp"

#include <numbers>

#include "tasks/classify/classifier.hpp"
#include "tasks/multilabel/label_metrics.hpp"
#include "tasks/regress/targets.hpp"

namespace convolt {
namespace {

class Multilabel final : public TargetTask {
 public:
  std::vector<std::string> metric_names() const override { return {"mean_ap", "f1", "accuracy"}; }

  void describe(const Examples& examples, int64_t index, DataSurvey::Example& example,
                std::vector<int64_t>& class_counts) const override {
    if (!examples.has_targets() || examples.targets.shape().size() > 2)
      return TargetTask::describe(examples, index, example, class_counts);
    const Tensor row = examples.targets.rows(index, 1).to(DType::f32);
    std::vector<int>& labels = example.labels.emplace();
    for (int label = 0; label < row.size(); ++label) {
      if (row.values()[label] <= 0.5F) continue;
      labels.push_back(label);
      if (label < std::ssize(class_counts)) ++class_counts[label];
    }
  }
};

class MultilabelObjective final : public TargetObjective {
 public:
  MultilabelObjective(const Model& model, std::shared_ptr<const Module> module)
      : TargetObjective(model, std::move(module)), names_task_(!model.task().empty()) {}

  double loss_of_guessing(const Examples&) const override { return std::numbers::ln2; }

  /// Without the task, the model may have been trained on one class for each example.
  std::vector<Prediction> results(std::span<const Tensor> outputs,
                                  const std::vector<std::string>& class_names,
                                  const PredictionOptions& options) const override {
    const bool has_labels = is_classifier(module()) && (names_task_ || !class_names.empty());
    const int most = !has_labels ? 0 : names_task_ ? std::numeric_limits<int>::max() : options.top;
    std::vector<Prediction> predictions =
        predictions_of(module(), Loss::bce, outputs[0], class_names, most);
    for (Prediction& prediction : predictions) {
      std::erase_if(prediction.guesses, [&](const Guess& guess) {
        return names_task_ && !(guess.probability > options.threshold.value_or(0.5));
      });
    }
    return predictions;
  }

 private:
  std::unique_ptr<Metrics> target_metrics(const Examples& examples, Tensor targets) const override {
    return std::make_unique<LabelMetrics>(examples, std::move(targets));
  }

  bool names_task_;
};

}  // namespace

const Task& multilabel() {
  static const Multilabel task;
  return task;
}

std::shared_ptr<const Objective> multilabel_objective(const Model& model,
                                                      std::shared_ptr<const Module> module) {
  return std::make_shared<MultilabelObjective>(model, std::move(module));
}

}  // namespace convolt
