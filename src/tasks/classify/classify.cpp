#include "tasks/classify/classify.hpp"

#include <algorithm>
#include "core/fail.hpp"
#include "core/random.hpp"
#include "data/learnable.hpp"
#include "frontends/yaml/module_of.hpp"
#include "ops/loss/loss.hpp"
#include "ops/optim/step_state.hpp"
#include "tasks/classify/class_metrics.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/classify/weighted_loss.hpp"

namespace convolt {
namespace {

void expect_labels(const Examples& examples) {
  if (!examples.has_targets()) return;
  fail(ErrorCode::invalid_argument,
       "the loss cross_entropy takes a label for each example; for floating-point targets, set "
       "'train.loss' to mse or bce");
}

class Classification final : public Task {
 public:
  std::vector<std::string> metric_names() const override { return {"accuracy", "top5_accuracy"}; }
  bool takes_targets() const override { return false; }
  void check(const Dataset& data) const override { expect_learnable(data, false); }

  void complete(Model& model, const Dataset& data) const override {
    expect_labels(data.train);
    adopt_classes(model, data.classes);
    const auto module = module_of(model);
    expect_single_ports(*module);
    const int64_t outputs = count_classes(*module);
    const int needed = *std::ranges::max_element(data.train.labels) + 1;
    if (outputs < needed)
      fail(ErrorCode::invalid_model,
           "{}: the last layer has {} outputs, but the data has {} classes; write 'features: "
           "classes'",
           module->layer_giving(module->outputs[0].value).origin, outputs, needed);
    if (!model.recipe().balance_classes) return;
    std::vector<int64_t> counts(outputs);
    for (const int label : data.train.labels) ++counts[label];
    balance_classes(model.recipe(), counts);
  }

  void describe(const Examples& examples, int64_t index, DataSurvey::Example& example,
                std::vector<int64_t>& class_counts) const override {
    ++class_counts[example.label = examples.labels[index]];
  }
};

}  // namespace

const Task& classification() {
  static const Classification task;
  return task;
}

NamedTensors CrossEntropyObjective::fields(const Examples& examples, int64_t count) const {
  expect_labels(examples);
  if (count_classes(*module_) == 1) {
    fail(ErrorCode::invalid_model,
         "{}: the last layer has a single output, whose cross_entropy is always 0; give each class "
         "an output, or set 'train.loss' to bce",
         module_->layer_giving(module_->outputs[0].value).origin);
  }
  check_labels(*module_, examples.labels, count);
  return {{binding::labels, Tensor::from(examples.labels, {count})}};
}

NamedTensors CrossEntropyObjective::random_fields(int64_t count) const {
  const Random random(0, RandomUse::filler, 1);
  const auto classes = static_cast<uint32_t>(count_classes(*module_));
  Examples examples;
  for (int64_t i = 0; i < count; ++i)
    examples.labels.push_back(static_cast<int>(below(classes, random.at(i).word[0])));
  return fields(examples, count);
}

std::optional<Objective::PlainField> CrossEntropyObjective::plain_field(DType answers) const {
  const int64_t classes = count_classes(*module_);
  if (is_floating(answers) || classes == 1) return std::nullopt;
  return PlainField{DType::i32, {}, {0, static_cast<double>(classes - 1), true}};
}

ValueIds CrossEntropyObjective::loss_values() const {
  return {logits_of(*module_, Loss::cross_entropy)};
}

bool CrossEntropyObjective::has_loss() const { return is_classifier(*module_); }

ValueIds CrossEntropyObjective::add_loss(const LossGraph& step) const {
  const int64_t classes = count_classes(*module_);
  if (recipe_.balance_classes || !recipe_.class_weights.empty() || step.batch.mixes()) {
    const ValueId shares =
        step.batch.follow(binding::labels, Warped::one_hot, DType::i32, {}, {classes});
    add_weighted_loss(step, {shares}, places_);
    return {};
  }
  step.weigh_batch();
  step.add(cross_entropy_op, LabelSmoothing{recipe_.label_smoothing},
           {step.values[0], step.batch.labels(binding::labels), state_of(step.graph)},
           {step.losses, step.gradients[0]});
  return {};
}

double CrossEntropyObjective::loss_of_guessing(const Examples&) const {
  return std::log(static_cast<double>(count_classes(*module_)));
}

NamedTensors CrossEntropyObjective::constants(const Parameters&) const {
  return class_weight_constants(recipe_);
}

std::unique_ptr<Metrics> CrossEntropyObjective::metrics(const Examples& examples) const {
  expect_labels(examples);
  return std::make_unique<ClassMetrics>(*module_, recipe_, examples);
}

std::vector<Prediction> CrossEntropyObjective::results(std::span<const Tensor> outputs,
                                                       const std::vector<std::string>& class_names,
                                                       const PredictionOptions& options) const {
  // The softmax of a lone value would be 1, whatever the value.
  const bool has_classes = is_classifier(*module_) && count_classes(*module_) > 1;
  return predictions_of(*module_, Loss::cross_entropy, outputs[0], class_names,
                        has_classes ? options.top : 0);
}

/// Class weights go by the model's own names, where it has them.
void adopt_classes(Model& model, const std::vector<std::string>& classes) {
  std::vector<double>& weights = model.recipe().class_weights;
  if (model.recipe().balance_classes) weights.clear();  // They were counted in other data.
  if (classes.empty()) return;
  const std::vector<std::string>& own = model.class_names();
  const yaml::Place place = KeyPlaces(model)["train.class_weights"];
  if (!weights.empty() && weights.size() != classes.size()) {
    yaml::fail_at(place,
                  "'train.class_weights' has {} values; expected one for each of the {} classes",
                  weights.size(), classes.size());
  }
  if (!weights.empty() && weights.size() == own.size()) {
    const std::vector<double> given = weights;
    for (std::size_t i = 0; i < classes.size(); ++i) {
      const auto found = std::ranges::find(own, classes[i]);
      if (found == own.end()) {
        yaml::fail_at(place,
                      "'class_weights' go by the model's classes, which lack the data's '{}'; "
                      "give the model the data's classes, or set 'train.class_weights' to nothing "
                      "or to balanced",
                      classes[i]);
      }
      weights[i] = given[found - own.begin()];
    }
  }
  model.set_class_names(classes);
}

}  // namespace convolt
