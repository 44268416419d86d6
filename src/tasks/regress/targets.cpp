#include "tasks/regress/targets.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "data/learnable.hpp"
#include "ops/loss/loss.hpp"
#include "tasks/classify/class_metrics.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/classify/classify.hpp"

namespace convolt {

std::vector<std::string> TargetTask::metric_names() const {
  return {"accuracy", "top5_accuracy", "mean_ap", "f1", "r2", "mae"};
}

void TargetTask::check(const Dataset& data) const { expect_learnable(data, true); }

void TargetTask::complete(Model& model, const Dataset& data) const {
  if (!data.train.has_targets()) return classification().complete(model, data);
  if (!data.classes.empty()) return adopt_classes(model, data.classes);
  const Shape& shape = data.train.targets.shape();
  const int channels = shape.size() > 1 ? static_cast<int>(shape[1]) : 1;
  if (model.class_count() != channels) model.set_class_count(channels);
}

void TargetTask::describe(const Examples& examples, int64_t index, DataSurvey::Example& example,
                          std::vector<int64_t>& class_counts) const {
  if (!examples.has_targets())
    return classification().describe(examples, index, example, class_counts);
  if (examples.targets.shape().size() > 2) return;
  const Tensor row = examples.targets.rows(index, 1).to(DType::f32);
  example.values.assign(row.values().begin(), row.values().end());
  for (int64_t& count : class_counts) ++count;
}

const Task& any_targets() {
  static const TargetTask task;
  return task;
}

TargetObjective::TargetObjective(const Model& model, std::shared_ptr<const Module> module)
    : module_(std::move(module)),
      recipe_(model.recipe()),
      places_(model),
      output_(module_->shape(module_->outputs[0].value)) {}

NamedTensors TargetObjective::fields(const Examples& examples, int64_t count) const {
  return {{binding::labels, examples.has_targets() ? checked(examples.targets, count)
                                                   : one_hot(examples.labels, count)}};
}

NamedTensors TargetObjective::random_fields(int64_t count) const {
  return {{binding::labels,
           uniform(with_batch(count, output_), 0, 1, Random(0, RandomUse::filler, 1))}};
}

std::optional<Objective::PlainField> TargetObjective::plain_field(DType answers) const {
  if (!is_floating(answers)) return std::nullopt;
  const CastSettings range = recipe_.loss == Loss::bce ? CastSettings{0, 1} : CastSettings{};
  return PlainField{DType::f32, output_, range};
}

ValueIds TargetObjective::loss_values() const { return {logits_of(*module_, recipe_.loss)}; }

ValueIds TargetObjective::add_loss(const LossGraph& step) const {
  const Shape input = module_->shape(module_->inputs[0].value);
  const bool are_maps = !is_classifier(*module_);
  if (are_maps && step.batch.is_cropped()) {
    places_.refuse("train.augment.resized_crop",
                   "'resized_crop' can't crop targets that are maps; leave it out");
  }
  if (are_maps && (step.batch.moves() || step.batch.mixes()) &&
      without_batch(output_) != without_batch(input)) {
    places_.refuse(
        "train.augment",
        "'flip', 'shift' and their kin move targets that are maps with their images, so both need "
        "the same height and width, but the input is {} and the output {}",
        to_string(input), to_string(output_));
  }
  step.weigh_batch();
  const ValueId targets = step.batch.follow(binding::labels, are_maps ? Warped::map : Warped::row,
                                            DType::f32, output_, output_);
  step.add(recipe_.loss == Loss::bce ? bce_op : mse_op, {},
           {step.values[0], targets, state_of(step.graph)}, {step.losses, step.gradients[0]});
  return {};
}

std::unique_ptr<Metrics> TargetObjective::metrics(const Examples& examples) const {
  if (examples.size() == 0) return target_metrics(examples, Tensor(with_batch(0, output_)));
  if (!examples.has_targets()) return std::make_unique<ClassMetrics>(*module_, recipe_, examples);
  const Tensor targets = checked(examples.targets, examples.size());
  if ((recipe_.test_augment.flip || recipe_.test_augment.shift > 0) && !is_classifier(*module_)) {
    places_.refuse(
        "train.test_augment",
        "'test_augment' can't average views whose outputs are feature maps; leave it out");
  }
  return target_metrics(examples, targets);
}

Tensor TargetObjective::one_hot(const std::vector<int>& labels, int64_t count) const {
  check_labels(*module_, labels, count);
  Tensor targets(with_batch(count, output_));
  for (int64_t i = 0; i < count; ++i) targets.values()[i * output_[0] + labels[i]] = 1;
  return targets;
}

Tensor TargetObjective::checked(const Tensor& targets, int64_t count) const {
  const Shape expected = with_batch(count, output_);
  if (!is_floating(targets.dtype()) || targets.shape().empty() || targets.shape()[0] != count ||
      squeezed(targets.shape()) != squeezed(expected)) {
    fail(ErrorCode::invalid_argument,
         "the targets are {} {}; expected floating-point values in the output's shape, {}",
         name_of(targets.dtype()), to_string(targets.shape()), to_string(expected));
  }
  Tensor result = targets.to(DType::f32).reshape(expected);
  const bool binary = recipe_.loss == Loss::bce;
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

}  // namespace convolt
