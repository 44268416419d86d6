#include "tasks/regress/regress.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>
#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "data/learnable.hpp"
#include "ops/loss/loss.hpp"
#include "ops/optim/step_state.hpp"
#include "tasks/classify/class_metrics.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/classify/classify.hpp"
#include "tasks/regress/target_metrics.hpp"

namespace convolt {
namespace {

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

class Regression final : public Task {
 public:
  std::vector<std::string> metric_names() const override { return classification().metric_names(); }
  void configure(DataOptions& options) const override { options.targets = true; }
  void check(const Dataset& data) const override { expect_learnable(data, true); }

  void complete(Model& model, const Dataset& data) const override {
    if (!data.train.has_targets()) return classification().complete(model, data);
    if (!data.classes.empty()) return adopt_classes(model, data.classes);
    const Shape& shape = data.train.targets.shape();
    const int channels = shape.size() > 1 ? static_cast<int>(shape[1]) : 1;
    if (model.class_count() != channels) model.set_class_count(channels);
  }
};

class TargetObjective final : public Objective {
 public:
  TargetObjective(const Model& model, std::shared_ptr<const Module> module)
      : module_(std::move(module)),
        recipe_(model.recipe()),
        places_(model),
        output_(module_->shape(module_->outputs[0].value)) {}

  NamedTensors fields(const Examples& examples, int64_t count) const override {
    return {{binding::labels, examples.has_targets() ? checked(examples.targets, count)
                                                     : one_hot(examples.labels, count)}};
  }

  NamedTensors random_fields(int64_t count) const override {
    return {{binding::labels,
             uniform(with_batch(count, output_), 0, 1, Random(0, RandomUse::filler, 1))}};
  }

  ValueIds loss_values() const override { return {logits_of(*module_, recipe_.loss)}; }

  ValueIds add_loss(const LossGraph& step) const override {
    step.weigh_batch();
    const LoadSettings changes = is_classifier(*module_)
                                     ? LoadSettings{}
                                     : changes_of_maps(*module_, step.batch.settings(), places_);
    const ValueId targets =
        step.batch.values(binding::labels, step.graph.type(step.values[0]), changes);
    step.add(is_binary() ? bce_op : mse_op, {}, {step.values[0], targets, state_of(step.graph)},
             {step.losses, step.gradients[0]});
    return {};
  }

  double loss_of_guessing(const Examples& examples) const override {
    if (is_binary()) return std::numbers::ln2;
    if (!examples.has_targets()) return 0.25;
    const Tensor targets = examples.targets.to(DType::f32);
    const auto count = static_cast<double>(targets.size());
    const double mean =
        std::accumulate(targets.values().begin(), targets.values().end(), 0.0) / count;
    double squares = 0;
    for (const float value : targets.values()) squares += (value - mean) * (value - mean);
    return squares / count;
  }

  std::unique_ptr<Metrics> metrics(const Examples& examples) const override {
    if (!examples.has_targets() && examples.size() > 0)
      return std::make_unique<ClassMetrics>(*module_, recipe_, examples);
    if (examples.size() == 0) return std::make_unique<TargetMetrics>(Tensor(), is_binary());
    const Tensor targets = checked(examples.targets, examples.size());
    if ((recipe_.test_augment.flip || recipe_.test_augment.shift > 0) && !is_classifier(*module_)) {
      places_.refuse(
          "train.test_augment",
          "'test_augment' can't average views whose outputs are feature maps; leave it out");
    }
    return std::make_unique<TargetMetrics>(targets, is_binary());
  }

  std::vector<Prediction> results(std::span<const Tensor> outputs,
                                  const std::vector<std::string>& class_names,
                                  const PredictionOptions& options) const override {
    const bool has_classes = is_binary() && !class_names.empty() && is_classifier(*module_);
    return predictions_of(*module_, recipe_.loss, outputs[0], class_names,
                          has_classes ? options.top : 0);
  }

 private:
  bool is_binary() const { return recipe_.loss == Loss::bce; }

  Tensor one_hot(const std::vector<int>& labels, int64_t count) const {
    check_labels(*module_, labels, count);
    Tensor targets(with_batch(count, output_));
    for (int64_t i = 0; i < count; ++i) targets.values()[i * output_[0] + labels[i]] = 1;
    return targets;
  }

  Tensor checked(const Tensor& targets, int64_t count) const {
    const Shape expected = with_batch(count, output_);
    if (!is_floating(targets.dtype()) || targets.shape().empty() || targets.shape()[0] != count ||
        squeezed(targets.shape()) != squeezed(expected)) {
      fail(ErrorCode::invalid_argument,
           "the targets are {} {}; expected floating-point values in the output's shape, {}",
           name_of(targets.dtype()), to_string(targets.shape()), to_string(expected));
    }
    Tensor result = targets.to(DType::f32).reshape(expected);
    const bool binary = is_binary();
    const std::span<const float> values = result.values();
    const auto wrong = std::ranges::find_if_not(
        values, [binary](float x) { return binary ? x >= 0 && x <= 1 : std::isfinite(x); });
    if (wrong != values.end()) {
      fail(ErrorCode::invalid_argument, "example {} has the target {}; expected {}",
           (wrong - values.begin()) / element_count(output_), *wrong,
           binary ? "0 to 1 for the loss bce" : "a finite number");
    }
    return result;
  }

  std::shared_ptr<const Module> module_;
  Recipe recipe_;
  KeyPlaces places_;
  Shape output_;  ///< Of one example.
};

}  // namespace

const Task& regression() {
  static const Regression task;
  return task;
}

std::shared_ptr<const Objective> target_objective(const Model& model,
                                                  std::shared_ptr<const Module> module) {
  return std::make_shared<TargetObjective>(model, std::move(module));
}

}  // namespace convolt
