#include "tasks/segment/segment.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "data/learnable.hpp"
#include "ops/formula/formula.hpp"
#include "ops/tensor/rearrange.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/classify/classify.hpp"
#include "tasks/segment/pixel_metrics.hpp"

namespace convolt {
namespace {

void expect_masks(const Examples& examples, ErrorCode code) {
  if (examples.has_targets() || examples.size() == 0) return;
  fail(code,
       "the task segment needs a mask of class numbers for each image, but the data has one label "
       "for each; save the images as train_x.npy and the masks as train_y.npy");
}

/// As float32. Throws unless every value is one of so many classes.
Tensor checked_masks(const Tensor& given, int64_t classes) {
  Tensor masks = given.to(DType::f32);
  const std::span<const float> labels = masks.values();
  const auto wrong = std::ranges::find_if_not(labels, [&](float label) {
    return label >= 0 && label < static_cast<float>(classes) && label == std::floor(label);
  });
  if (wrong != labels.end()) {
    fail(ErrorCode::invalid_data,
         "the mask of example {} has the value {}; expected whole numbers from 0 to {}",
         (wrong - labels.begin()) / (masks.size() / masks.shape()[0]), *wrong, classes - 1);
  }
  return masks;
}

class Segmentation final : public Task {
 public:
  std::vector<std::string> metric_names() const override { return classification().metric_names(); }
  void configure(DataOptions& options) const override { options.targets = true; }

  void check(const Dataset& data) const override {
    expect_masks(data.train, ErrorCode::invalid_data);
    expect_learnable(data, true);
  }

  void complete(Model& model, const Dataset& data) const override {
    expect_masks(data.train, ErrorCode::invalid_data);
    if (!data.classes.empty()) return adopt_classes(model, data.classes);
    std::vector<bool> is_used(most_classes);
    for (const Examples* split : {&data.train, &data.validation, &data.test}) {
      if (!split->has_targets()) continue;
      const Tensor masks = checked_masks(split->targets, most_classes);
      for (const float label : masks.values()) is_used[static_cast<std::size_t>(label)] = true;
    }
    const auto count = std::find(is_used.rbegin(), is_used.rend(), true).base() - is_used.begin();
    // Masks of 0 and 255, or with 255 for what is unlabelled, would make 256 classes.
    if (const auto used = std::ranges::count(is_used, true); used < 2 || 2 * used < count) {
      fail(ErrorCode::invalid_data,
           "the masks have {} different value{}, the largest {}; expected two or more classes that "
           "are numbered 0, 1, 2 and so on, or a classes.txt that names every number",
           used, used == 1 ? "" : "s", count - 1);
    }
    if (model.class_count() != count) model.set_class_count(static_cast<int>(count));
  }

 private:
  static constexpr int64_t most_classes = 1 << 16;
};

/// (logits, mask, loss scale) -> each example's loss, the gradient of their mean.
Formula pixel_cross_entropy(const Types& inputs, double smoothing) {
  using namespace term;
  const Extents e = inputs[0].extents();
  FormulaBuilder builder(inputs);
  const Term shifted = builder.input(0) - max_channels(builder.input(0));
  const Term weights = exp(shifted);
  const Term sum = sum_channels(weights);
  const double share = smoothing / static_cast<double>(e.channels);
  const Term target =
      if_equal(builder.channel(e.channels), builder.input(1), 1 - smoothing + share, share);
  const Term loss = log(sum) - sum_channels(if_less(0, target, target * shifted, 0));
  const Term factor = builder.input(2) * (1.0 / static_cast<double>(e.rows()));
  return builder.finish("pixel_cross_entropy", {loss * (1.0 / static_cast<double>(e.positions)),
                                                (weights * (1 / sum) - target) * factor});
}

class PixelObjective final : public Objective {
 public:
  PixelObjective(const Model& model, std::shared_ptr<const Module> module)
      : module_(std::move(module)),
        recipe_(model.recipe()),
        places_(model),
        output_(module_->shape(module_->outputs[0].value)),
        mask_(with_batch(1, without_batch(output_))) {
    if (output_.size() < 2 || output_[0] < 2) {
      fail(ErrorCode::invalid_model,
           "{}: the last layer gives {}; the task segment expects a map for each of two or more "
           "classes, as 'conv: {{channels: classes, kernel: 1}}' makes",
           module_->layer_giving(module_->outputs[0].value).origin, to_string(output_));
    }
    if (recipe_.loss != Loss::cross_entropy)
      places_.refuse("train.loss", "the task 'segment' needs the loss cross_entropy");
    if (!recipe_.class_weights.empty())
      places_.refuse("train.class_weights", "the task 'segment' takes no 'class_weights'");
    if (recipe_.test_augment.flip || recipe_.test_augment.shift > 0)
      places_.refuse("train.test_augment", "the task 'segment' takes no 'test_augment'");
  }

  NamedTensors fields(const Examples& examples, int64_t count) const override {
    return {{binding::labels, masks_of(examples, count)}};
  }

  NamedTensors random_fields(int64_t count) const override {
    Tensor masks = uniform(with_batch(count, mask_), 0, static_cast<float>(output_[0]) - 0.5F,
                           Random(0, RandomUse::filler, 1));
    for (float& label : masks.values()) label = std::floor(label);
    return {{binding::labels, masks}};
  }

  ValueIds loss_values() const override { return {logits_of(*module_, Loss::cross_entropy)}; }

  ValueIds add_loss(const LossGraph& step) const override {
    step.weigh_batch();
    const TensorType logits = step.graph.type(step.values[0]);
    const ValueIds inputs{
        step.values[0],
        step.batch.values(binding::labels, logits.with(with_batch(logits.shape[0], mask_)),
                          changes_of_maps(*module_, step.batch.settings(), places_)),
        step.loss_scale()};
    Types types;
    for (const ValueId input : inputs) types.push_back(step.graph.type(input));
    // A formula would take a single axis for channels.
    const ValueId losses = step.graph.add_value({DType::f32, {logits.shape[0], 1}});
    step.add(formula_op, pixel_cross_entropy(types, recipe_.label_smoothing), inputs,
             {losses, step.gradients[0]});
    step.add(reshape_op, ReshapeSettings{}, {losses}, {step.losses});
    return {};
  }

  double loss_of_guessing(const Examples&) const override {
    return std::log(static_cast<double>(output_[0]));
  }

  std::unique_ptr<Metrics> metrics(const Examples& examples) const override {
    return std::make_unique<PixelMetrics>(
        examples.size() == 0 ? Tensor() : masks_of(examples, examples.size()));
  }

  std::vector<Prediction> results(std::span<const Tensor> outputs, const std::vector<std::string>&,
                                  const PredictionOptions&) const override {
    std::vector<Prediction> predictions =
        predictions_of(*module_, Loss::cross_entropy, outputs[0], {}, 0);
    for (Prediction& prediction : predictions)
      prediction.mask = likeliest_classes(prediction.values);
    return predictions;
  }

 private:
  Tensor masks_of(const Examples& examples, int64_t count) const {
    expect_masks(examples, ErrorCode::invalid_argument);
    const Shape& shape = examples.targets.shape();
    if (shape != with_batch(count, mask_) && shape != with_batch(count, without_batch(mask_))) {
      fail(ErrorCode::invalid_argument,
           "the masks have the shape {}; expected that of the model's maps, {}", to_string(shape),
           to_string(with_batch(count, without_batch(mask_))));
    }
    return checked_masks(examples.targets, output_[0]).reshape(with_batch(count, mask_));
  }

  std::shared_ptr<const Module> module_;
  Recipe recipe_;
  KeyPlaces places_;
  Shape output_;  ///< Of one example, as the next is.
  Shape mask_;    ///< With one channel.
};

}  // namespace

const Task& segmentation() {
  static const Segmentation task;
  return task;
}

std::shared_ptr<const Objective> pixel_objective(const Model& model,
                                                 std::shared_ptr<const Module> module) {
  return std::make_shared<PixelObjective>(model, std::move(module));
}

}  // namespace convolt
