#pragma once

#include "convolt/dataset.hpp"
#include "data/masks/mask.hpp"
#include "tasks/segment/pixel_scores.hpp"

namespace convolt {

/// The loss, the accuracy and each class's intersection over union, over all labelled pixels of a
/// split at each mask's own size.
class PixelMetrics final : public Metrics {
 public:
  /// `examples` must outlive this object.
  PixelMetrics(const Examples& examples, int64_t classes)
      : examples_(examples), classes_(classes) {}

  void reset() override;
  void add(int64_t first, std::span<const Tensor> values) override;
  bool makes_its_batches() const override;
  void add_all(const Forward& forward) override;
  Evaluation result() const override;
  bool has_report() const override { return true; }
  std::string report(const std::vector<std::string>& class_names) const override;

 private:
  /// Sums over the labelled pixels of one image, or of all.
  struct Counts {
    explicit Counts(int64_t classes) : right(classes), actual(classes), predicted(classes) {}

    /// NaN for a class that is neither there nor predicted.
    std::vector<double> iou() const;
    double mean_iou() const;

    double loss = 0;
    std::vector<int64_t> right;  ///< By class, as the others are.
    std::vector<int64_t> actual;
    std::vector<int64_t> predicted;
  };

  struct Outcome {
    int64_t example = 0;
    Counts counts{0};
    std::vector<Mask>
        pictures;  ///< The truth and the prediction, shrunk, if it is among the worst.
  };

  /// `produce` visits the scores for a mask of the size given.
  Outcome compare(int64_t example,
                  const std::function<void(int, int, const VisitScores&)>& produce) const;
  void record(Outcome outcome);

  const Examples& examples_;
  const int64_t classes_;
  Counts total_{0};
  std::vector<Outcome> worst_;  ///< By rising mean IoU.
};

}  // namespace convolt
