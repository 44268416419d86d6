// From the caller's inputs, labels and targets to what a graph takes, and the checks of a step.

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "session/engine.hpp"

namespace convolt {
namespace {

Shape squeezed(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

Tensor Engine::checked_inputs(const Tensor& inputs) const {
  const Shape& shape = inputs.shape();
  if (shape.empty() || without_batch(shape) != blueprint_.input || shape[0] == 0) {
    fail(ErrorCode::invalid_argument,
         "the inputs have the shape {}; expected Nx{}, a batch of one or more examples",
         to_string(shape), to_string(blueprint_.input));
  }
  if (const auto count = blueprint_.index_count()) return checked_indices(inputs, *count);
  if (is_pixel(inputs.dtype())) return inputs;
  if (!is_floating(inputs.dtype())) {
    fail(ErrorCode::invalid_argument,
         "the inputs are {}; expected pixels of 8 or 16 bits, or floating-point values",
         name_of(inputs.dtype()));
  }
  return inputs.to(DType::f32, inputs.layout());
}

Tensor Engine::checked_labels(const std::vector<int>& labels, int64_t count) {
  if (classes_ == 0) classes_ = blueprint_.classes();
  if (classes_ == 1 && !blueprint_.takes_targets()) {
    fail(ErrorCode::invalid_model,
         "{}: the last layer has a single output, whose cross_entropy is always 0; give each class "
         "an output, or set 'train.loss' to bce",
         blueprint_.layers.back().origin);
  }
  if (std::ssize(labels) != count) {
    fail(ErrorCode::invalid_argument, "there are {} labels for {} examples", labels.size(), count);
  }
  for (int64_t i = 0; i < count; ++i) {
    if (labels[i] < 0 || labels[i] >= classes_) {
      fail(ErrorCode::invalid_argument,
           "example {} has the label {}; expected 0 to {}, as the last layer has {} outputs", i,
           labels[i], classes_ - 1, classes_);
    }
  }
  if (!blueprint_.takes_targets()) return Tensor::from(labels, {count});
  Tensor targets(with_batch(count, output_));
  for (int64_t i = 0; i < count; ++i) targets.values()[i * classes_ + labels[i]] = 1;
  return targets;
}

Tensor Engine::checked_targets(const Tensor& targets, int64_t count) {
  if (!blueprint_.takes_targets()) {
    fail(ErrorCode::invalid_argument,
         "the loss cross_entropy takes a label for each example; for floating-point targets, set "
         "'train.loss' to mse or bce");
  }
  const Shape expected = with_batch(count, output_);
  if (!is_floating(targets.dtype()) || targets.shape().empty() || targets.shape()[0] != count ||
      squeezed(targets.shape()) != squeezed(expected)) {
    fail(ErrorCode::invalid_argument,
         "the targets are {} {}; expected floating-point values in the output's shape, {}",
         name_of(targets.dtype()), to_string(targets.shape()), to_string(expected));
  }
  Tensor result = targets.to(DType::f32).reshape(expected);
  const bool binary = blueprint_.recipe.loss == Loss::bce;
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

void Engine::check_prediction(const Tensor& inputs, const Tensor& outputs) const {
  if (blueprint_.dtype != DType::f16 || !find_not_finite(outputs)) return;
  if (inputs.dtype() == DType::f32 && find_not_finite(inputs)) return;
  fail_overflow();
}

void Engine::check_schedule() {
  bool changes = false;
  bool ends_at_zero = true;
  for (const Bank& bank : parameters_.layout().banks) {
    if (!bank.rule) continue;
    const RateSchedule& schedule = bank.rule->schedule;
    changes = changes || schedule.shape != Schedule::constant || schedule.warmup > 0;
    ends_at_zero = ends_at_zero && schedule.epochs == 0 &&
                   (schedule.shape == Schedule::linear || schedule.shape == Schedule::cosine);
  }
  if (!changes) return;
  const StepState now = state();
  if (now.total_steps == 0) {
    fail(ErrorCode::invalid_argument,
         "the recipe has a schedule or a warm-up, which needs the length of training; call "
         "plan_training() first, or set 'train.schedule' to constant and 'train.warmup' to 0");
  }
  if (ends_at_zero && now.step >= now.total_steps) {
    fail(ErrorCode::invalid_argument,
         "all {} planned steps are taken, and the learning rate has fallen to 0; call "
         "plan_training() with the whole length of training",
         now.total_steps);
  }
}

void fail_overflow() {
  fail(ErrorCode::diverged,
       "the prediction overflows float16, whose largest value is 65504; use the precision f32 or "
       "bf16, or check the scale of the inputs");
}

}  // namespace convolt
