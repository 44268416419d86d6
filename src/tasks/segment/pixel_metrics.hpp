#pragma once

#include "objective/metrics.hpp"

namespace convolt {

/// From one example's float32 scores, channels first, the best class of each position as i32.
Tensor likeliest_classes(const Tensor& scores);

/// The mean loss of the positions, and the share of them that get their class.
class PixelMetrics final : public Metrics {
 public:
  /// `masks` are float32, with one channel.
  explicit PixelMetrics(Tensor masks) : masks_(std::move(masks)) {}

  void reset() override { loss_sum_ = correct_ = 0; }
  void add(int64_t first, std::span<const Tensor> values) override;
  Evaluation result() const override;

 private:
  Tensor masks_;
  double loss_sum_ = 0;
  double correct_ = 0;
};

}  // namespace convolt
