#pragma once

#include "formats/image/image.hpp"
#include "objective/metrics.hpp"
#include "ops/nn/detect.hpp"
#include "tasks/detect/average_precision.hpp"

namespace convolt {

/// The score that a box has to exceed unless the user says otherwise.
inline constexpr double usual_box_threshold = 0.25;

/// Takes a detector's output and, if it has a `pyramid`, its logits for the loss.
class BoxMetrics final : public Metrics {
 public:
  /// `examples` must outlive this object, and have passed `checked_boxes`.
  BoxMetrics(const Examples& examples, int64_t classes, ImageSize input,
             std::optional<PyramidSettings> pyramid)
      : examples_(examples), classes_(classes), input_(input), pyramid_(std::move(pyramid)) {}

  Postprocessing postprocessing() const override;
  void reset() override;
  void add(int64_t first, std::span<const Tensor> values) override;
  bool has_loss() const override { return pyramid_.has_value(); }
  Evaluation result() const override;
  bool has_report() const override { return true; }
  std::string report(const std::vector<std::string>& class_names) const override;

  const std::vector<Scene>& scenes() const { return scenes_; }

 private:
  struct ExampleLoss {
    double loss = 0;
    double weight = 0;  ///< 1, and the sum of its points' target scores.
  };

  const Examples& examples_;
  const int64_t classes_;
  const ImageSize input_;
  const std::optional<PyramidSettings> pyramid_;
  std::vector<Scene> scenes_;
  std::vector<ExampleLoss> losses_;
};

}  // namespace convolt
