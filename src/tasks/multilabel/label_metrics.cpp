#include "tasks/multilabel/label_metrics.hpp"

#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "ops/loss/loss.hpp"
#include "report/class_scores.hpp"
#include "report/html.hpp"
#include "report/worst_examples.hpp"
#include "tasks/classify/classifier.hpp"

namespace convolt {

void LabelMetrics::reset() {
  loss_sum_ = correct_ = 0;
  logits_.assign(has_report() ? e_.size() : 0, 0);
}

void LabelMetrics::add(int64_t first, std::span<const Tensor> values) {
  const std::span<const float> targets = targets_.values();
  for (int64_t at = first * e_.channels * e_.positions; const float logit : values[0].values()) {
    loss_sum_ += LossTerm<double>::of(true, logit, targets[at]).loss;
    correct_ += (targets[at] > 0.5F ? logit > 0 : logit <= 0) ? 1 : 0;
    if (has_report()) logits_[at] = std::isnan(logit) ? -INFINITY : logit;
    ++at;
  }
}

/// The mean, over the true examples, of the precision among all that score as high. It is 0 if
/// there are none.
double LabelMetrics::average_precision(int64_t label) const {
  std::vector<std::pair<float, bool>> ranked;
  for (int64_t at = label; at < e_.size(); at += e_.channels)
    ranked.emplace_back(logits_[at], is_true(at));
  std::ranges::sort(ranked, std::greater());
  double sum = 0;
  double found = 0;
  double counted = 0;
  for (std::size_t i = 0; i < ranked.size(); ++i) {
    found += ranked[i].second ? 1 : 0;
    if (i + 1 < ranked.size() && ranked[i + 1].first == ranked[i].first) continue;
    sum += (found - counted) * found / static_cast<double>(i + 1);
    counted = found;
  }
  return found > 0 ? sum / found : 0;
}

Evaluation LabelMetrics::result() const {
  if (e_.batch == 0) return no_score();
  const auto count = static_cast<double>(e_.size());
  Evaluation score = make_evaluation(loss_sum_ / count, e_.batch, {{"accuracy", correct_ / count}});
  if (!has_report()) return score;
  for (int64_t label = 0; label < e_.channels; ++label) {
    double cases[2][2] = {};  // By truth, and by guess.
    for (int64_t at = label; at < e_.size(); at += e_.channels)
      ++cases[is_true(at)][logits_[at] > 0];
    const PrecisionRecall rates(cases[1][1], cases[0][1], cases[1][0]);
    score.class_metrics["ap"].push_back(average_precision(label));
    score.class_metrics["precision"].push_back(rates.precision);
    score.class_metrics["recall"].push_back(rates.recall);
    score.class_metrics["f1"].push_back(rates.f1);
  }
  for (const auto& [mean, name] : {std::pair{"mean_ap", "ap"}, {"f1", "f1"}}) {
    const std::vector<double>& values = score.class_metrics[name];
    score.metrics[mean] = std::reduce(values.begin(), values.end()) / std::ssize(values);
  }
  return score;
}

std::string LabelMetrics::report(const std::vector<std::string>& class_names) const {
  const std::vector<std::string> names = names_for(class_names, e_.channels);
  const auto is_wrong = [&](int64_t at) { return is_true(at) != (logits_[at] > 0); };
  std::vector<double> errors(e_.batch);
  for (int64_t at = 0; at < e_.size(); ++at) {
    if (is_wrong(at))
      errors[at / e_.channels] += LossTerm<double>::of(true, logits_[at], is_true(at)).loss;
  }
  const auto caption = [&](int64_t example) {
    std::vector<std::string> lines;
    for (const bool missed : {true, false}) {
      std::vector<std::string> labels;
      for (int64_t label = 0; label < e_.channels; ++label) {
        const int64_t at = example * e_.channels + label;
        if (is_wrong(at) && is_true(at) == missed) labels.push_back(names[label]);
      }
      if (!labels.empty()) lines.push_back((missed ? "missed " : "added ") + list_names(labels, 6));
    }
    return lines;
  };
  return html::section("Scores on the test split", html::class_scores(result(), names)) +
         html::section("The most confident mistakes",
                       html::worst_examples(examples_, errors, caption));
}

}  // namespace convolt
