#include "tasks/classify/class_metrics.hpp"

#include <algorithm>
#include "core/fail.hpp"
#include "objective/batch_loader.hpp"
#include "ops/loss/loss.hpp"
#include "ops/loss/rank_label.hpp"
#include "report/class_scores.hpp"
#include "report/html.hpp"
#include "tasks/classify/classifier.hpp"
#include "tasks/classify/confusion.hpp"
#include "tasks/classify/mistakes.hpp"

namespace convolt {
namespace {

/// From so many classes on, the logits stay on the device, and only their ranking comes back.
constexpr int64_t many_classes = 4096;

/// How many classes come before `label`, best first. Of equal scores, the first counts as better.
std::int64_t rank_of(int label, std::span<const float> logits) {
  const float own = logits[label];
  const auto place = logits.begin() + label;
  return std::count_if(logits.begin(), place, [own](float other) { return other >= own; }) +
         std::count_if(place, logits.end(), [own](float other) { return other > own; });
}

double loss_of(Loss loss, std::span<const float> logits, int label) {
  if (loss == Loss::cross_entropy) return log_sum_exp(logits) - logits[label];
  double sum = 0;
  for (int c = 0; c < std::ssize(logits); ++c) {
    sum += LossTerm<double>::of(loss == Loss::bce, logits[c], c == label ? 1 : 0).loss;
  }
  return sum / std::ssize(logits);
}

double probability_of(Loss loss, std::span<const float> logits, int label) {
  if (loss == Loss::bce) return 1 / (1 + std::exp(-double{logits[label]}));
  return std::exp(logits[label] - log_sum_exp(logits));
}

void keep_surest(std::vector<Mistake>& mistakes, const Mistake& mistake) {
  const auto place = std::ranges::find_if(
      mistakes, [&](const Mistake& other) { return other.probability < mistake.probability; });
  mistakes.insert(place, mistake);
  if (mistakes.size() > ClassReport::max_mistakes) mistakes.pop_back();
}

}  // namespace

ClassMetrics::ClassMetrics(const Module& module, const Recipe& recipe, const Examples& examples)
    : examples_(examples),
      loss_(recipe.loss),
      classes_(count_classes(module)),
      summarizes_(classes_ >= many_classes && classes_ <= RankLabel::max_classes &&
                  loss_ == Loss::cross_entropy && !recipe.test_augment.flip &&
                  recipe.test_augment.shift == 0) {
  for (std::size_t i = 0; i < examples.labels.size(); ++i) {
    if (examples.labels[i] >= 0 && examples.labels[i] < classes_) continue;
    fail(ErrorCode::invalid_data, "example {} has the label {}, but the model has {} classes", i,
         examples.labels[i], classes_);
  }
}

Postprocessing ClassMetrics::postprocessing() const {
  if (!summarizes_) return {};
  const auto add_ranks = [](Graph& graph, const ValueIds& values) {
    const int64_t batch = graph.type(values[0]).shape[0];
    const ValueId labels = graph.bound(binding::labels, {DType::i32, {batch}});
    const ValueIds ranks{graph.add_value({DType::f32, {batch, RankLabel::columns}})};
    graph.nodes.push_back({&rank_label_op, {}, {values[0], labels}, ranks});
    return ranks;
  };
  const Tensor labels = Tensor::view(examples_.labels.data(), {examples_.size()});
  return {"ranks", add_ranks, {{binding::labels, labels}}};
}

void ClassMetrics::reset() {
  loss_sum_ = correct_ = among_five_ = 0;
  guesses_.assign(examples_.size(), -1);
  mistakes_.clear();
}

void ClassMetrics::add(int64_t first, std::span<const Tensor> values) {
  const int64_t width = summarizes_ ? int64_t{RankLabel::columns} : classes_;
  const std::span<const float> rows = values[0].values();
  for (int64_t i = 0; i < values[0].shape()[0]; ++i)
    add_example(first + i, rows.subspan(i * width, width));
}

void ClassMetrics::add_example(int64_t index, std::span<const float> row) {
  const int label = examples_.labels[index];
  const double loss = summarizes_ ? row[RankLabel::loss] : loss_of(loss_, row, label);
  loss_sum_ += loss;
  if (std::isnan(loss)) return;
  const int64_t rank = summarizes_ ? std::llround(row[RankLabel::rank]) : rank_of(label, row);
  correct_ += rank == 0 ? 1 : 0;
  among_five_ += rank < 5 ? 1 : 0;
  guesses_[index] = label;
  if (rank == 0) return;
  const int guess = guesses_[index] =
      static_cast<int>(summarizes_ ? std::lround(row[RankLabel::guess])
                                   : std::ranges::max_element(row) - row.begin());
  keep_surest(mistakes_,
              {index, guess,
               summarizes_ ? row[RankLabel::probability] : probability_of(loss_, row, guess)});
}

Evaluation ClassMetrics::result() const {
  const int64_t count = examples_.size();
  if (count == 0) return no_score();
  return make_evaluation(loss_sum_ / count, count,
                         {{"accuracy", correct_ / count}, {"top5_accuracy", among_five_ / count}});
}

ClassReport ClassMetrics::by_class() const {
  ClassReport report{result(), std::vector<ClassScore>(classes_), mistakes_};
  std::vector<double> guessed(classes_);
  for (std::size_t i = 0; i < guesses_.size(); ++i) {
    ClassScore& score = report.classes[examples_.labels[i]];
    ++score.examples;
    if (guesses_[i] < 0) continue;
    ++score.guesses[guesses_[i]];
    ++guessed[guesses_[i]];
  }
  for (int label = 0; label < classes_; ++label) {
    ClassScore& score = report.classes[label];
    const auto right = score.guesses.find(label);
    const double correct = right != score.guesses.end() ? right->second : 0;
    score.accuracy = score.examples > 0 ? correct / score.examples : NAN;
    const PrecisionRecall rates(correct, guessed[label] - correct, score.examples - correct);
    score.precision = rates.precision;
    score.f1 = rates.f1;
  }
  return report;
}

std::string ClassMetrics::report(const std::vector<std::string>& class_names) const {
  const std::vector<std::string> names = names_for(class_names, classes_);
  const std::vector<ClassScore> classes = by_class().classes;
  Evaluation rates;
  for (const ClassScore& score : classes) {
    rates.class_metrics["precision"].push_back(score.precision);
    rates.class_metrics["recall"].push_back(score.accuracy);
    rates.class_metrics["f1"].push_back(score.f1);
  }
  const std::string sections =
      html::section("Confusion on the test split", html::confusion(classes, names)) +
      html::section("The most confident mistakes", html::gallery(mistakes_, examples_, names));
  const bool fit_side_by_side = classes_ <= 10;
  return (fit_side_by_side ? "<div class=pair>\n" + sections + "</div>\n" : sections) +
         (classes_ <= 100 ? html::section("Scores by class", html::class_scores(rates, names))
                          : "");
}

}  // namespace convolt
