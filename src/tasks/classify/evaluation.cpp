// The public functions that only a classifier has.

#include "convolt/evaluation.hpp"
#include "core/fail.hpp"
#include "data/class_order.hpp"
#include "frontends/yaml/module_of.hpp"
#include "objective/objective.hpp"
#include "tasks/classify/class_metrics.hpp"
#include "tasks/classify/classifier.hpp"
#include "train/scorer.hpp"

namespace convolt {
namespace {

std::shared_ptr<const Module> single_module(const Model& model) {
  auto module = module_of(model);
  expect_single_ports(*module);
  return module;
}

/// `places` has the new label for each old one; further outputs keep theirs.
ClassReport relabelled(ClassReport report, const std::vector<int>& places) {
  const auto place = [&](int label) { return label < std::ssize(places) ? places[label] : label; };
  std::vector<ClassScore> classes(report.classes.size());
  for (int label = 0; label < std::ssize(classes); ++label) {
    const ClassScore& old = report.classes[label];
    ClassScore& score =
        classes[place(label)] = {old.examples, old.accuracy, {}, old.precision, old.f1};
    for (const auto& [guess, count] : old.guesses) score.guesses[place(guess)] = count;
  }
  for (Mistake& mistake : report.mistakes) mistake.guess = place(mistake.guess);
  report.classes = std::move(classes);
  return report;
}

}  // namespace

ClassReport evaluate_by_class(Network& network, const Examples& examples, std::int64_t batch) {
  const Model& model = network.model();
  if (examples.has_targets()) return {evaluate(network, examples, batch)};
  if (has_other_order(model, examples)) {
    return relabelled(evaluate_by_class(network, in_order_of(model, examples), batch),
                      places_in(*examples.class_names, model.class_names()));
  }
  Scorer scorer(network, examples, batch);
  const Evaluation overall = scorer.checked_score();
  const auto* metrics = dynamic_cast<const ClassMetrics*>(&scorer.metrics());
  return metrics != nullptr ? metrics->by_class() : ClassReport{overall};
}

bool is_classifier(const Model& model) { return is_classifier(*single_module(model)); }

void check_classifier(const Model& model) { count_classes(*single_module(model)); }

std::vector<std::vector<Guess>> best_classes(const Model& model, const Tensor& outputs, int count) {
  const auto module = single_module(model);
  const std::int64_t classes = count_classes(*module);
  const Shape& shape = outputs.shape();
  if (count < 1 || shape.empty() || outputs.size() != shape[0] * classes) {
    fail(ErrorCode::invalid_argument, "can't pick the best {} of {} classes from outputs of {}",
         count, classes, to_string(shape));
  }
  std::vector<std::vector<Guess>> guesses;
  for (Prediction& prediction :
       predictions_of(*module, model.recipe().loss, outputs, model.class_names(), count)) {
    guesses.push_back(std::move(prediction.guesses));
  }
  return guesses;
}

}  // namespace convolt
