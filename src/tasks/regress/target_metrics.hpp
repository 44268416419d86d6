#pragma once

#include "objective/metrics.hpp"

namespace convolt {

/// The mean loss, and under `bce` the share of outputs that are on their target's side.
class TargetMetrics final : public Metrics {
 public:
  /// `targets` are float32, in the outputs' shape.
  TargetMetrics(Tensor targets, bool binary) : targets_(std::move(targets)), binary_(binary) {}

  void reset() override { loss_sum_ = correct_ = 0; }
  void add(int64_t first, std::span<const Tensor> values) override;
  Evaluation result() const override;

 private:
  Tensor targets_;
  bool binary_;
  double loss_sum_ = 0;
  double correct_ = 0;
};

}  // namespace convolt
