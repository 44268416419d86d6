#include <algorithm>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "ops/loss/box_loss.hpp"
#include "ops/tensor/rearrange.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/detect/box_metrics.hpp"
#include "tasks/detect/box_nodes.hpp"
#include "tasks/detect/detect.hpp"
#include "tasks/detect/scenes.hpp"

namespace convolt {
namespace {

class BoxObjective final : public Objective {
 public:
  BoxObjective(const Model& model, std::shared_ptr<const Module> module)
      : module_(std::move(module)),
        recipe_(model.recipe()),
        places_(model),
        output_(module_->outputs[0].value),
        input_(image_size_of(module_->shape(module_->inputs[0].value))),
        classes_(module_->shape(output_)[0] - box_coding::sides),
        max_boxes_(model.max_boxes() > 0 ? model.max_boxes() : 100) {
    const ModuleLayer& last = module_->layer_giving(output_);
    if (last.attrs.has<PyramidSettings>()) pyramid_ = last.attrs.get<PyramidSettings>();
    const Shape shape = module_->shape(output_);
    if (!pyramid_ && !(model.is_imported() && shape.size() == 2 && classes_ > 0)) {
      fail(
          ErrorCode::invalid_model,
          "{}: the last layer gives {}; the task detect expects the layer 'detect'. To detect with "
          "a classifier's layers, train detector with --backbone",
          last.origin, to_string(shape));
    }
    if (model.class_count() > 0 && model.class_count() != classes_) {
      fail(ErrorCode::invalid_model,
           "{}: its maps have {} channels; expected 4 + {} for the classes", last.origin, shape[0],
           model.class_count());
    }
    if (recipe_.test_augment.flip || recipe_.test_augment.shift > 0)
      places_.refuse("train.test_augment", "the task 'detect' takes no 'test_augment'");
  }

  int box_rows() const override { return 1 + max_boxes_; }

  NamedTensors fields(const Examples& examples, int64_t count) const override {
    const Tensor targets = checked_boxes(examples, classes_);
    if (examples.size() != count && !examples.is_streamed()) {
      fail(ErrorCode::invalid_argument, "there are boxes for {} examples, but {} inputs",
           examples.size(), count);
    }
    return packed(count, [&](int64_t i) {
      const Letterbox frame(scene_size(examples, i, input_), input_);
      return std::pair(frame, rows_of(targets, i));
    });
  }

  NamedTensors random_fields(int64_t count) const override {
    const int64_t boxes = std::min(max_boxes_, 16);
    const Tensor shares = uniform({count, boxes, 5}, 0, 0.999F, Random(0, RandomUse::filler, 1));
    return packed(count, [&](int64_t i) {
      std::vector<BoxRow> rows;
      for (const float* at = &shares.values()[i * boxes * 5]; std::ssize(rows) < boxes; at += 5) {
        const float x = 0.7F * at[0] * input_.width;
        const float y = 0.7F * at[1] * input_.height;
        rows.push_back({{x, y, x + (0.05F + at[2] / 4) * input_.width,
                         y + (0.05F + at[3] / 4) * input_.height},
                        std::floor(at[4] * classes_),
                        0});
      }
      return std::pair(Letterbox(input_, input_), rows);
    });
  }

  ValueIds loss_values() const override {
    return {pyramid_ ? module_->producer(output_)->input() : output_};
  }

  bool has_loss() const override { return pyramid_.has_value(); }

  ValueIds add_loss(const LossGraph& step) const override {
    if (!pyramid_) {
      fail(ErrorCode::invalid_model,
           "a detector's ONNX file only predicts; to train further, start from its run folder");
    }
    check_box_augmentation();
    const ValueId logits = step.values[0];
    const ValueId boxes = step.batch.boxes(box_rows());
    Graph& graph = step.graph;
    const auto [owners, targets] = add_assignment(graph, Segment::loss, *pyramid_, logits, boxes);
    const ValueId mean_weight =
        step.mean_over_batch(add_point_sums(graph, Segment::loss, "box_weights", targets, 1));
    step.weigh_batch(mean_weight, Picks::most);
    const ValueId losses = graph.add_value(graph.type(targets));
    step.add(box_loss_op, *pyramid_, {logits, boxes, owners, targets, mean_weight, state_of(graph)},
             {losses, step.gradients[0]});
    const ValueId sums = add_point_sums(graph, Segment::loss, "box_losses", losses);
    step.add(reshape_op, ReshapeSettings{}, {sums}, {step.losses});
    return {};
  }

  /// Each object has a score as low as the prior, and a box that misses it.
  double loss_of_guessing(const Examples&) const override {
    return -box_coding::prior + BoxLoss::iou_weight;
  }

  ValueIds scored_values() const override {
    return pyramid_ ? ValueIds{output_, loss_values()[0]} : ValueIds{output_};
  }

  std::unique_ptr<Metrics> metrics(const Examples& examples) const override {
    if (examples.size() > 0) checked_boxes(examples, classes_);
    return std::make_unique<BoxMetrics>(examples, classes_, input_, pyramid_);
  }

  std::vector<Prediction> results(std::span<const Tensor> outputs,
                                  const std::vector<std::string>& class_names,
                                  const PredictionOptions& options) const override {
    std::vector<Prediction> predictions = predictions_of(*module_, Loss::mse, outputs[0], {}, 0);
    for (Prediction& prediction : predictions) {
      const Tensor output = prediction.values.reshape(with_batch(1, module_->shape(output_)));
      prediction.boxes =
          named_boxes(suppress_on_host(output, window_for(input_, options)), class_names);
    }
    return predictions;
  }

  std::optional<Prediction> result_for(ImageInference& image, const Model& model,
                                       const PredictionOptions& options) const override {
    const BoxWindow window = window_for(image.size(), options);
    const auto keep = [&](int64_t places) {
      // The sums of the logits come back too, since they show an overflow.
      const auto add_nodes = [places](Graph& graph, const ValueIds& values) {
        return ValueIds{add_suppression(graph, values[0], places),
                        add_point_sums(graph, Segment::forward, "logit_sums", values.back())};
      };
      const Tensor field = Tensor::view(&window.scale_x, {1, BoxWindow::floats});
      return image.run(model.crop(), scored_values(),
                       {fmt::format("{} boxes", places), add_nodes, {{box_windows, field}}})[0];
    };
    constexpr int64_t usual_places = 4096;  // Of all classes together.
    Tensor kept = keep(std::max<int64_t>(usual_places / classes_, 2 * int64_t{max_boxes_}));
    if (fills_its_places(kept, classes_)) kept = keep(INT64_MAX);
    return Prediction{.boxes = named_boxes(kept, model.class_names())};
  }

 private:
  /// `scene(example)` gives its `Letterbox` and its rows.
  template <class Source>
  NamedTensors packed(int64_t count, const Source& scene) const {
    Tensor field({count, int64_t{box_rows()} * BoxRow::floats});
    auto* rows = static_cast<BoxRow*>(field.data());
    std::fill_n(rows, count * box_rows(), BoxRow{{}, -1, 0});
    for (int64_t i = 0; i < count; ++i, rows += box_rows()) {
      const auto [frame, boxes] = scene(i);
      if (std::ssize(boxes) > max_boxes_) {
        fail(ErrorCode::invalid_data,
             "example {} has {} boxes, but 'data.max_boxes' is {}; raise it, or call complete() "
             "with "
             "the data",
             i, boxes.size(), max_boxes_);
      }
      rows[0].rect = {0, 0, static_cast<float>(frame.width), static_cast<float>(frame.height)};
      std::ranges::copy(boxes, rows + 1);
    }
    return {{binding::labels, field}};
  }

  void check_box_augmentation() const {
    const Augmentation& augment = recipe_.augment;
    for (const auto& [key, is_set] : {std::pair{"rotate", augment.rotate > 0},
                                      {"cutout", augment.cutout > 0},
                                      {"mixup", augment.mixup > 0},
                                      {"cutmix", augment.cutmix > 0},
                                      {"resized_crop", augment.resized_crop.has_value()}}) {
      if (!is_set) continue;
      places_.refuse(std::string("train.augment.") + key,
                     "'{}' can't change boxes; a detector takes flip, vertical_flip, shift, scale, "
                     "color and mosaic",
                     key);
    }
  }

  BoxWindow window_for(ImageSize image, const PredictionOptions& options) const {
    return box_window(image, input_, options.threshold.value_or(usual_box_threshold));
  }

  std::vector<Box> named_boxes(const Tensor& kept, const std::vector<std::string>& names) const {
    std::vector<Box> boxes = kept_boxes(kept, classes_);
    for (Box& box : boxes)
      box.name = box.label < std::ssize(names) ? names[box.label] : std::to_string(box.label);
    return boxes;
  }

  std::shared_ptr<const Module> module_;
  Recipe recipe_;
  KeyPlaces places_;
  ValueId output_;
  ImageSize input_;
  int64_t classes_;
  int max_boxes_;
  std::optional<PyramidSettings> pyramid_;  ///< An imported model has only decoded outputs.
};

}  // namespace

std::shared_ptr<const Objective> box_objective(const Model& model,
                                               std::shared_ptr<const Module> module) {
  return std::make_shared<BoxObjective>(model, std::move(module));
}

}  // namespace convolt
