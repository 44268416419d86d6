#include "objective/metrics.hpp"

#include <cmath>

namespace convolt {

Evaluation make_evaluation(double loss, int64_t examples, std::map<std::string, double> metrics) {
  Evaluation score{.loss = loss, .examples = examples, .metrics = std::move(metrics)};
  score.accuracy = metric_of(score, "accuracy");
  score.top5_accuracy = metric_of(score, "top5_accuracy");
  return score;
}

Evaluation no_score() { return make_evaluation(NAN, 0, {}); }

double metric_of(const Evaluation& score, const std::string& name) {
  const auto found = score.metrics.find(name);
  return found != score.metrics.end() ? found->second : NAN;
}

}  // namespace convolt
