#include "tasks/regress/target_metrics.hpp"

#include "ops/loss/loss.hpp"

namespace convolt {

void TargetMetrics::add(int64_t first, std::span<const Tensor> values) {
  const Tensor rows = targets_.rows(first, values[0].shape()[0]);
  const std::span<const float> found = values[0].values();
  const std::span<const float> wanted = rows.values();
  for (std::size_t i = 0; i < found.size(); ++i) {
    loss_sum_ += LossTerm<double>::of(binary_, found[i], wanted[i]).loss;
    correct_ += (wanted[i] > 0.5F ? found[i] > 0 : found[i] <= 0) ? 1 : 0;
  }
}

Evaluation TargetMetrics::result() const {
  const int64_t count = targets_.size();
  if (count == 0) return no_score();
  std::map<std::string, double> metrics;
  if (binary_) metrics["accuracy"] = correct_ / count;
  return make_evaluation(loss_sum_ / count, targets_.shape()[0], metrics);
}

}  // namespace convolt
