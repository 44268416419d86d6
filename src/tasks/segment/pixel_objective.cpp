#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "data/fit.hpp"
#include "data/frame.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/classify/weighted_loss.hpp"
#include "tasks/segment/pixel_metrics.hpp"
#include "tasks/segment/segment.hpp"

namespace convolt {
namespace {

/// An i32 mask of this size, from the scores that `produce` visits.
Tensor likeliest_classes(int64_t classes, const Shape& size,
                         const std::function<void(const VisitScores&)>& produce) {
  Tensor mask(size, DType::i32);
  std::vector<float> best;
  produce([&](int x, int y, int count, const float* scores) {
    pick_classes(classes, count, scores, best, &mask.values<int32_t>()[y * size.back() + x]);
  });
  return mask;
}

class PixelObjective final : public Objective {
 public:
  PixelObjective(const Model& model, std::shared_ptr<const Module> module)
      : module_(std::move(module)),
        recipe_(model.recipe()),
        places_(model),
        input_(module_->shape(module_->inputs[0].value)),
        output_(module_->shape(module_->outputs[0].value)),
        classes_(output_[0]) {
    if (is_classifier(*module_) || classes_ < 2) {
      fail(ErrorCode::invalid_model,
           "{}: the last layer gives {}; the task segment expects a map for each of two or more "
           "classes, as 'conv: {{channels: classes, kernel: 1}}' makes. To segment with a "
           "classifier's layers, train unet with --backbone",
           module_->layer_giving(module_->outputs[0].value).origin, to_string(output_));
    }
    if (recipe_.test_augment.flip || recipe_.test_augment.shift > 0)
      places_.refuse("train.test_augment", "the task 'segment' takes no 'test_augment'");
  }

  NamedTensors fields(const Examples& examples, int64_t count) const override {
    expect_masks(examples, ErrorCode::invalid_argument);
    return {{binding::labels, stored(examples.targets, count)}};
  }

  NamedTensors random_fields(int64_t count) const override {
    Tensor masks = uniform(with_batch(count, stored_shape()), 0,
                           static_cast<float>(classes_) - 0.5F, Random(0, RandomUse::filler, 1));
    for (float& label : masks.values()) label = std::floor(label);
    return {{binding::labels, masks.to(stored_type())}};
  }

  std::optional<PlainField> plain_field(DType) const override {
    const double unlabelled = stored_type() == DType::u8 ? 255 : Mask::unlabelled;
    return PlainField{
        stored_type(), stored_shape(), {0, static_cast<double>(classes_ - 1), true, unlabelled}};
  }

  ValueIds loss_values() const override { return {logits_of(*module_, Loss::cross_entropy)}; }

  ValueIds add_loss(const LossGraph& step) const override {
    if (step.batch.is_cropped()) {
      places_.refuse("train.augment.resized_crop",
                     "'resized_crop' can't crop masks; 'scale' zooms into images and masks alike");
    }
    if (step.batch.mixes() && recipe_.augment.mixup > 0)
      places_.refuse("train.augment.mixup", "'mixup' can't blend masks, but 'cutmix' can mix them");
    if (step.batch.moves() && output_.size() != 3)
      places_.refuse("train.augment", "'augment' can't move masks of {}", to_string(output_));
    const ValueId masks = step.batch.follow(binding::labels, Warped::mask, stored_type(),
                                            stored_shape(), with_batch(1, without_batch(output_)));
    add_weighted_loss(step, {masks, true}, places_);
    return {};
  }

  NamedTensors constants(const Parameters&) const override {
    return class_weight_constants(recipe_);
  }

  double loss_of_guessing(const Examples&) const override {
    return std::log(static_cast<double>(classes_)) + recipe_.dice;
  }

  std::unique_ptr<Metrics> metrics(const Examples& examples) const override {
    expect_masks(examples, ErrorCode::invalid_argument);
    if (examples.class_names != nullptr && std::ssize(*examples.class_names) > classes_) {
      fail(ErrorCode::invalid_data, "the masks have {} classes, but the model has {}",
           examples.class_names->size(), classes_);
    }
    if (examples.size() > 0 && !examples.streams_targets())
      stored(examples.targets, examples.size());
    return std::make_unique<PixelMetrics>(examples, classes_);
  }

  std::vector<Prediction> results(std::span<const Tensor> outputs, const std::vector<std::string>&,
                                  const PredictionOptions&) const override {
    std::vector<Prediction> predictions =
        predictions_of(*module_, Loss::cross_entropy, outputs[0], {}, 0);
    const auto width = static_cast<int>(output_.back());
    const auto height = static_cast<int>(element_count(output_) / classes_ / width);
    for (Prediction& prediction : predictions) {
      prediction.mask =
          likeliest_classes(classes_, without_batch(output_), [&](const VisitScores& visit) {
            stretch_scores(prediction.values.reshape(with_batch(1, output_)), width, height, visit);
          });
    }
    return predictions;
  }

  std::optional<Prediction> result_for(ImageInference& image, const Model& model,
                                       const PredictionOptions&) const override {
    const ImageSize size = image.size();
    ImageFit fit = model.crop();
    fit.crop = 0;
    const auto produce = [&](const VisitScores& visit) {
      if (!fit.tile)
        return stretch_scores(image.run(fit, scored_values(), {})[0], size.width, size.height,
                              visit);
      batch_for(model, image.pixels(), fit);  // For its checks.
      const Forward forward = [&](const Tensor& tiles) {
        return image.predict(tiles, scored_values());
      };
      scores_in_tiles(image.pixels(), input_, fit, classes_, forward, visit);
    };
    return Prediction{.mask = likeliest_classes(classes_, {size.height, size.width}, produce)};
  }

 private:
  // On the device, the masks of images have the size of those, and any others that of the output.
  bool has_images() const { return input_.size() == 3 && output_.size() == 3; }
  Shape stored_shape() const {
    return with_batch(1, without_batch(has_images() ? input_ : output_));
  }
  DType stored_type() const {
    return !has_images() ? DType::f32 : classes_ < 256 ? DType::u8 : DType::u16;
  }

  /// In that shape and type. Throws unless they have the size of the input or of the output, and
  /// nothing but classes and the values for unlabelled.
  Tensor stored(const Tensor& given, int64_t count) const {
    const auto has_shape = [&](const Shape& one) {
      return given.shape() == with_batch(count, with_batch(1, without_batch(one))) ||
             given.shape() == with_batch(count, without_batch(one));
    };
    const bool needs_resizing = !has_shape(stored_shape());
    if (needs_resizing && !has_shape(output_)) {
      fail(ErrorCode::invalid_argument,
           "the masks have the shape {}; expected that of the model's maps, {}",
           to_string(given.shape()), to_string(with_batch(count, without_batch(output_))));
    }
    const Shape shape = with_batch(count, stored_shape());
    if (given.dtype() == DType::u8 && stored_type() == DType::u8 && !needs_resizing) {
      for (int64_t i = 0; const std::uint8_t value : given.values<std::uint8_t>()) {
        if (value >= classes_) class_of(value, i / element_count(stored_shape()));
        ++i;
      }
      return given.to(DType::u8).reshape(shape);
    }
    Tensor masks(shape, stored_type());
    for (int64_t example = 0; example < count; ++example) {
      const Tensor row = given.rows(example, 1).to(DType::f32);
      const auto width = static_cast<int>(row.shape().back());
      Mask mask{width, static_cast<int>(row.size() / width)};
      for (const float value : row.values()) mask.classes.push_back(class_of(value, example));
      if (needs_resizing)
        mask = mask.resized(static_cast<int>(input_[2]), static_cast<int>(input_[1]));
      Tensor target = masks.rows(example, 1);
      if (has_images()) mask.write(masks.dtype(), target.data());
      if (!has_images()) std::ranges::copy(mask.classes, target.values().begin());
    }
    return masks;
  }

  std::uint16_t class_of(float value, int64_t example) const {
    if (value >= 0 && value < static_cast<float>(classes_) && value == std::floor(value))
      return static_cast<std::uint16_t>(value);
    if (value == 255 || value == Mask::unlabelled) return Mask::unlabelled;
    fail(ErrorCode::invalid_data,
         "the mask of example {} has the value {}; expected whole numbers from 0 to {}, or {} for "
         "what is unlabelled",
         example, value, classes_ - 1, classes_ < 256 ? 255 : Mask::unlabelled);
  }

  std::shared_ptr<const Module> module_;
  Recipe recipe_;
  KeyPlaces places_;
  Shape input_;  ///< Of one example, as the next is.
  Shape output_;
  int64_t classes_;
};

}  // namespace

std::shared_ptr<const Objective> pixel_objective(const Model& model,
                                                 std::shared_ptr<const Module> module) {
  return std::make_shared<PixelObjective>(model, std::move(module));
}

}  // namespace convolt
