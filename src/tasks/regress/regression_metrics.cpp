#include "tasks/regress/regression_metrics.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "core/convert.hpp"
#include "report/chart.hpp"
#include "report/class_scores.hpp"
#include "report/html.hpp"
#include "report/worst_examples.hpp"
#include "tasks/classify/classifier.hpp"

namespace convolt {

TargetScale measure_targets(const Tensor& targets) {
  const Extents e = type_of(targets).extents();
  const auto count = static_cast<double>(e.rows());
  TargetScale scale{std::vector<double>(e.channels), std::vector<double>(e.channels)};
  for (int64_t i = 0; const float value : targets.values())
    scale.mean[i++ / e.positions % e.channels] += value;
  for (double& mean : scale.mean) mean /= count;
  for (int64_t i = 0; const float value : targets.values()) {
    const int64_t c = i++ / e.positions % e.channels;
    scale.std[c] += (value - scale.mean[c]) * (value - scale.mean[c]);
  }
  for (double& deviation : scale.std) deviation = std::sqrt(deviation / count);
  return scale;
}

RegressionMetrics::RegressionMetrics(const Examples& examples, Tensor targets, TargetScale scale)
    : examples_(examples),
      targets_(std::move(targets)),
      e_(type_of(targets_).extents()),
      scale_(std::move(scale)),
      deviations_(measure_targets(targets_).std) {
  scale_.mean.resize(e_.channels, 0);
  scale_.std.resize(e_.channels, 1);
}

void RegressionMetrics::reset() {
  absolute_.assign(e_.channels, 0);
  squares_.assign(e_.channels, 0);
  predicted_.assign(has_report() ? e_.size() : 0, 0);
}

void RegressionMetrics::add(int64_t first, std::span<const Tensor> values) {
  const std::span<const float> targets = std::as_const(targets_).values();
  for (int64_t i = first * e_.channels * e_.positions; const float value : values[0].values()) {
    const int64_t c = i / e_.positions % e_.channels;
    const double predicted = value * scale_.std[c] + scale_.mean[c];
    if (has_report()) predicted_[i] = predicted;
    const double error = predicted - targets[i++];
    absolute_[c] += std::abs(error);
    squares_[c] += error * error;
  }
}

Evaluation RegressionMetrics::result() const {
  if (e_.batch == 0) return no_score();
  const auto count = static_cast<double>(e_.rows());
  std::vector<double> mae;
  std::vector<double> r2;
  double loss = 0;
  for (int64_t c = 0; c < e_.channels; ++c) {
    const double error = squares_[c] / count;
    const double variance = deviations_[c] * deviations_[c];
    loss += error / (scale_.std[c] * scale_.std[c]);
    mae.push_back(absolute_[c] / count);
    r2.push_back(variance > 0 ? 1 - error / variance : error == 0 ? 1 : 0);
  }
  const auto channels = static_cast<double>(e_.channels);
  Evaluation score = make_evaluation(loss / channels, e_.batch,
                                     {{"mae", std::reduce(mae.begin(), mae.end()) / channels},
                                      {"r2", std::reduce(r2.begin(), r2.end()) / channels}});
  score.class_metrics = {{"mae", mae}, {"r2", r2}};
  return score;
}

std::string RegressionMetrics::scatter(int64_t channel, const std::string& name) const {
  constexpr int64_t most_dots = 500;
  std::vector<std::pair<double, double>> dots;
  double least = INFINITY;
  double most = -least;
  for (int64_t i = 0; i < std::min(e_.batch, most_dots); ++i) {
    const int64_t at = i * e_.batch / std::min(e_.batch, most_dots) * e_.channels + channel;
    if (!std::isfinite(predicted_[at])) continue;
    const auto [truth, predicted] = dots.emplace_back(targets_.values()[at], predicted_[at]);
    least = std::min({least, truth, predicted});
    most = std::max({most, truth, predicted});
  }
  if (dots.empty()) return {};
  const html::Axis axis = html::Axis::covering(least, most, 1e-30);
  std::string svg = html::grid(axis, axis, "", "true") + R"(<line y1="100%" x2="100%"/>)";
  for (const auto& [truth, predicted] : dots) {
    svg += fmt::format(R"(<circle cx="{:.1f}%" cy="{:.1f}%" r="2" fill="#2f6fde90"/>)",
                       axis.percent(truth), 100 - axis.percent(predicted));
  }
  return html::framed_chart(html::escape(name), svg);
}

std::string RegressionMetrics::report(const std::vector<std::string>& class_names) const {
  constexpr int64_t most_charts = 12;
  const std::vector<std::string> names = names_for(class_names, e_.channels);
  std::string charts;
  for (int64_t c = 0; c < std::min(e_.channels, most_charts); ++c) charts += scatter(c, names[c]);

  // An example is as bad as its worst column, in that column's deviations.
  std::vector<double> errors(e_.batch);
  std::vector<int64_t> worst(e_.batch);
  for (int64_t i = 0; i < e_.size(); ++i) {
    const double deviation = deviations_[i % e_.channels];
    const double error = std::abs(predicted_[i] - targets_.values()[i]) / deviation;
    if (deviation == 0 || !(error > errors[i / e_.channels])) continue;
    errors[i / e_.channels] = error;
    worst[i / e_.channels] = i;
  }
  const auto caption = [&](int64_t example) {
    const int64_t at = worst[example];
    return std::vector{names[at % e_.channels], "is " + Score{"", targets_.values()[at]}.text(),
                       "predicted " + Score{"", predicted_[at]}.text()};
  };
  return html::section("Scores on the test split", html::class_scores(result(), names)) +
         html::section("Predicted against true", "<div class=pair>\n" + charts + "</div>\n") +
         html::section("The largest errors", html::worst_examples(examples_, errors, caption));
}

}  // namespace convolt
