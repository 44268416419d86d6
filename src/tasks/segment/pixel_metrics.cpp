#include "tasks/segment/pixel_metrics.hpp"

#include <algorithm>

#include "tasks/classify/classifier.hpp"

namespace convolt {
namespace {

/// Calls `visit(position, its scores)` for each position of one example.
template <class Visitor>
void for_each_position(std::span<const float> scores, int64_t classes, const Visitor& visit) {
  const int64_t positions = std::ssize(scores) / classes;
  std::vector<float> own(classes);
  for (int64_t position = 0; position < positions; ++position) {
    for (int64_t c = 0; c < classes; ++c) own[c] = scores[c * positions + position];
    visit(position, own);
  }
}

int32_t best_of(const std::vector<float>& scores) {
  return static_cast<int32_t>(std::ranges::max_element(scores) - scores.begin());
}

}  // namespace

Tensor likeliest_classes(const Tensor& scores) {
  Tensor mask(without_batch(scores.shape()), DType::i32);
  const std::span<int32_t> labels = mask.values<int32_t>();
  for_each_position(
      scores.values(), scores.shape()[0],
      [&](int64_t position, const std::vector<float>& own) { labels[position] = best_of(own); });
  return mask;
}

void PixelMetrics::add(int64_t first, std::span<const Tensor> values) {
  for (int64_t n = 0; n < values[0].shape()[0]; ++n) {
    const Tensor logits = values[0].rows(n, 1);
    const Tensor mask = masks_.rows(first + n, 1);
    const std::span<const float> labels = mask.values();
    for_each_position(logits.values(), logits.shape()[1],
                      [&](int64_t position, const std::vector<float>& own) {
                        const auto label = static_cast<int32_t>(labels[position]);
                        loss_sum_ += log_sum_exp(own) - own[label];
                        correct_ += best_of(own) == label ? 1 : 0;
                      });
  }
}

Evaluation PixelMetrics::result() const {
  const auto count = static_cast<double>(masks_.size());
  if (count == 0) return no_score();
  return make_evaluation(loss_sum_ / count, masks_.shape()[0], {{"accuracy", correct_ / count}});
}

}  // namespace convolt
