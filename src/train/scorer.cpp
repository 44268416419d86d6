#include "train/scorer.hpp"

#include <algorithm>
#include <cmath>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "frontends/yaml/key_places.hpp"
#include "ops/loss/loss.hpp"
#include "ops/loss/rank_label.hpp"
#include "session/engine.hpp"
#include "train/resident_training.hpp"

namespace convolt {
namespace {

/// From so many classes on, the logits stay on the device, and only their tally comes back.
constexpr std::int64_t many_classes = 4096;

void check_labels(const Examples& examples, std::int64_t classes) {
  for (std::size_t i = 0; i < examples.labels.size(); ++i) {
    if (examples.labels[i] < 0 || examples.labels[i] >= classes) {
      fail(ErrorCode::invalid_data, "example {} has the label {}, but the model has {} classes", i,
           examples.labels[i], classes);
    }
  }
}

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

Evaluation no_score() { return {.loss = NAN, .accuracy = NAN, .top5_accuracy = NAN}; }

double log_sum_exp(std::span<const float> logits) {
  const double largest = *std::max_element(logits.begin(), logits.end());
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - largest);
  return largest + std::log(sum);
}

std::int64_t count_outputs(const Model& model) {
  check_classifier(model);
  return output_shape(model)[0];
}

Scorer::Scorer(Network& network, const Examples& examples, std::int64_t batch, bool repeated)
    : examples_(examples), loss_(network.model().recipe().loss) {
  if (batch < 0) fail(ErrorCode::invalid_argument, "a batch can't have {} examples", batch);
  if (examples.has_targets()) {
    targets_ = Internals::engine(network).checked_targets(examples.targets, examples.size());
    const TestAugmentation& views = network.model().recipe().test_augment;
    if ((views.flip || views.shift > 0) && !is_classifier(network.model())) {
      yaml::fail_at(
          KeyPlaces(network.model())["train.test_augment"],
          "'test_augment' can't average views whose outputs are feature maps; leave it out");
    }
  } else if (examples.size() > 0 || loss_ == Loss::cross_entropy) {
    classes_ = count_outputs(network.model());
    check_labels(examples, classes_);
  }
  if (examples.size() == 0 && examples.inputs.empty()) return;
  const TestAugmentation& views = network.model().recipe().test_augment;
  tallies_ = classes_ >= many_classes && classes_ <= RankLabel::max_classes &&
             loss_ == Loss::cross_entropy && !views.flip && views.shift == 0;
  pass_.emplace(network, examples, batch > 0 ? batch : inference_batch(network.model()), repeated,
                tallies_);
}

ClassReport Scorer::score_by_class() {
  ClassReport report;
  report.classes.resize(classes_);
  report.overall = tally(&report);
  if (examples_.has_targets()) return report;
  for (const int label : examples_.labels) ++report.classes[label].examples;
  for (int label = 0; label < classes_; ++label) {
    ClassScore& score = report.classes[label];
    const auto right = score.guesses.find(label);
    const double correct = right != score.guesses.end() ? right->second : 0;
    score.accuracy = score.examples > 0 ? correct / score.examples : NAN;
  }
  return report;
}

Evaluation Scorer::tally(ClassReport* report) {
  if (!pass_) return no_score();
  if (examples_.has_targets()) return compare_with_targets(*pass_);
  double loss = 0;
  double correct = 0;
  double among_five = 0;
  pass_->run([&](std::int64_t first, const Tensor& logits) {
    const std::span<const float> values = logits.values();
    for (std::int64_t i = 0; i < logits.shape()[0]; ++i) {
      const std::int64_t width = tallies_ ? std::int64_t{RankLabel::columns} : classes_;
      const std::span<const float> row = values.subspan(i * width, width);
      const int label = examples_.labels[first + i];
      const double surprise = tallies_ ? row[RankLabel::loss] : loss_of(loss_, row, label);
      loss += surprise;
      if (std::isnan(surprise)) continue;
      const std::int64_t rank = tallies_ ? std::llround(row[RankLabel::rank]) : rank_of(label, row);
      correct += rank == 0 ? 1 : 0;
      among_five += rank < 5 ? 1 : 0;
      if (report == nullptr) continue;
      const auto guess =
          static_cast<int>(tallies_ ? std::lround(row[RankLabel::guess])
                                    : std::max_element(row.begin(), row.end()) - row.begin());
      ++report->classes[label].guesses[guess];
      if (guess == label) continue;
      const double probability =
          tallies_ ? row[RankLabel::probability] : probability_of(loss_, row, guess);
      keep_surest(report->mistakes, {first + i, guess, probability});
    }
  });
  const std::int64_t count = examples_.size();
  return {loss / count, correct / count, count, among_five / count};
}

Evaluation Scorer::compare_with_targets(InferencePass& pass) const {
  const bool binary = loss_ == Loss::bce;
  double sum = 0;
  double correct = 0;
  pass.run([&](std::int64_t first, const Tensor& outputs) {
    const Tensor rows = targets_.rows(first, outputs.shape()[0]);
    const std::span<const float> found = outputs.values();
    const std::span<const float> wanted = rows.values();
    for (std::size_t i = 0; i < found.size(); ++i) {
      sum += LossTerm<double>::of(binary, found[i], wanted[i]).loss;
      correct += (wanted[i] > 0.5F ? found[i] > 0 : found[i] <= 0) ? 1 : 0;
    }
  });
  const std::int64_t count = targets_.size();
  return {sum / count, binary ? correct / count : NAN, examples_.size(), NAN};
}

}  // namespace convolt
