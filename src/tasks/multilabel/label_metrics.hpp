#pragma once

#include "convolt/dataset.hpp"
#include "core/convert.hpp"
#include "objective/metrics.hpp"

namespace convolt {

/// The share of outputs on their target's side of a half; and unless they are maps, each label's
/// average precision, precision, recall and F1, with the means of the first and the last.
class LabelMetrics final : public Metrics {
 public:
  /// `targets` are float32, in the outputs' shape. `examples` must outlive this object.
  LabelMetrics(const Examples& examples, Tensor targets)
      : examples_(examples), targets_(std::move(targets)), e_(type_of(targets_).extents()) {}

  void reset() override;
  void add(int64_t first, std::span<const Tensor> values) override;
  Evaluation result() const override;
  bool has_report() const override { return e_.positions == 1; }
  std::string report(const std::vector<std::string>& class_names) const override;

 private:
  bool is_true(int64_t at) const { return targets_.values()[at] > 0.5F; }
  double average_precision(int64_t label) const;

  const Examples& examples_;
  const Tensor targets_;
  Extents e_;
  double loss_sum_ = 0;
  double correct_ = 0;
  std::vector<float> logits_;  ///< Unless they are maps.
};

}  // namespace convolt
