#pragma once

#include "convolt/dataset.hpp"
#include "objective/metrics.hpp"

namespace convolt {

/// The mean and the deviation of each channel of a batch of float32 values, channels first.
TargetScale measure_targets(const Tensor& targets);

/// The mean absolute error and R² of each channel, in the targets' units, and their means.
class RegressionMetrics final : public Metrics {
 public:
  /// `targets` are float32, in the outputs' shape. `scale`, which may be empty, turns the values
  /// that are added into their units. `examples` must outlive this object.
  RegressionMetrics(const Examples& examples, Tensor targets, TargetScale scale);

  void reset() override;
  void add(int64_t first, std::span<const Tensor> values) override;
  Evaluation result() const override;
  bool has_report() const override { return e_.positions == 1; }
  std::string report(const std::vector<std::string>& class_names) const override;

 private:
  std::string scatter(int64_t channel, const std::string& name) const;

  const Examples& examples_;
  Tensor targets_;
  Extents e_;
  TargetScale scale_;
  std::vector<double> deviations_;  ///< Of the targets.
  std::vector<double> absolute_;    ///< The errors' sums, by channel, as the next is.
  std::vector<double> squares_;
  std::vector<double> predicted_;  ///< Kept for the report.
};

}  // namespace convolt
