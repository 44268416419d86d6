#include "objective/metrics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace convolt {
namespace {

struct MetricStyle {
  std::string_view name;
  std::string_view title;
  bool is_share;
};

/// The main ones, the most telling first, and then those for single classes.
constexpr std::array metric_styles{
    MetricStyle{"map", "mAP", true},      MetricStyle{"map50", "mAP50", true},
    MetricStyle{"miou", "mIoU", true},    MetricStyle{"mean_ap", "mean AP", true},
    MetricStyle{"f1", "F1", true},        MetricStyle{"r2", "R²", false},
    MetricStyle{"mae", "MAE", false},     MetricStyle{"accuracy", "accuracy", true},
    MetricStyle{"iou", "IoU", true},      MetricStyle{"ap", "AP", true},
    MetricStyle{"ap50", "AP50", true},    MetricStyle{"precision", "precision", true},
    MetricStyle{"recall", "recall", true}};

MetricStyle style_of(std::string_view name) {
  const auto* found = std::ranges::find(metric_styles, name, &MetricStyle::name);
  return found != metric_styles.end() ? *found : MetricStyle{name, name, false};
}

}  // namespace

std::string Score::title() const { return std::string(style_of(name).title); }

bool Score::is_share() const { return style_of(name).is_share; }

std::string Score::text() const {
  if (std::isnan(value)) return "-";
  if (is_share()) return fmt::format("{:.2f}%", 100 * value);
  return std::abs(value) >= 1000 && std::abs(value) < 1e15 ? fmt::format("{:.0f}", value)
                                                           : fmt::format("{:.4g}", value);
}

std::vector<Score> main_scores(const std::map<std::string, double>& metrics) {
  std::vector<Score> scores;
  for (const MetricStyle& style : metric_styles) {
    const auto found = metrics.find(std::string(style.name));
    if (found != metrics.end() && !std::isnan(found->second) && scores.size() < 2)
      scores.push_back({found->first, found->second});
  }
  return scores;
}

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
