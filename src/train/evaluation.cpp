#include "convolt/evaluation.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/fail.hpp"
#include "core/internals.hpp"
#include "data/class_order.hpp"
#include "frontends/yaml/layers.hpp"
#include "session/engine.hpp"
#include "train/scorer.hpp"

namespace convolt {
namespace {

/// The places of the `count` largest values, the first of equals first, and NaN last.
std::vector<int> largest(std::span<const float> values, std::int64_t count) {
  const auto rank = [&](int i) {
    return std::pair(std::isnan(values[i]) ? INFINITY : -values[i], i);
  };
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::partial_sort(order.begin(), order.begin() + count, order.end(),
                    [&](int a, int b) { return rank(a) < rank(b); });
  order.resize(count);
  return order;
}

void check_overflow(Network& network, const Evaluation& score) {
  const bool is_half = Internals::engine(network).blueprint().dtype == DType::f16;
  if (is_half && score.examples > 0 && !std::isfinite(score.loss)) fail_overflow();
}

/// Weights that were loaded after the data was read may have its classes in another order.
bool has_other_order(const Model& model, const Examples& examples) {
  const auto* names = examples.class_names.get();
  return names != nullptr && *names != model.class_names() &&
         have_same_names(*names, model.class_names());
}

Examples in_order_of(const Model& model, Examples examples) {
  const std::vector<int> places = places_in(model.class_names(), *examples.class_names);
  for (int& label : examples.labels) {
    if (label >= 0 && label < std::ssize(places)) label = places[label];
  }
  examples.class_names.reset();
  return examples;
}

/// `places` has the new label for each old one; further outputs keep theirs.
ClassReport relabelled(ClassReport report, const std::vector<int>& places) {
  const auto place = [&](int label) { return label < std::ssize(places) ? places[label] : label; };
  std::vector<ClassScore> classes(report.classes.size());
  for (int label = 0; label < std::ssize(classes); ++label) {
    const ClassScore& old = report.classes[label];
    ClassScore& score = classes[place(label)] = {old.examples, old.accuracy};
    for (const auto& [guess, count] : old.guesses) score.guesses[place(guess)] = count;
  }
  for (Mistake& mistake : report.mistakes) mistake.guess = place(mistake.guess);
  report.classes = std::move(classes);
  return report;
}

}  // namespace

Evaluation evaluate(Network& network, const Examples& examples, std::int64_t batch) {
  const Model& model = network.model();
  if (has_other_order(model, examples))
    return evaluate(network, in_order_of(model, examples), batch);
  const Evaluation score = Scorer(network, examples, batch).score();
  check_overflow(network, score);
  return score;
}

ClassReport evaluate_by_class(Network& network, const Examples& examples, std::int64_t batch) {
  const Model& model = network.model();
  if (has_other_order(model, examples)) {
    return relabelled(evaluate_by_class(network, in_order_of(model, examples), batch),
                      places_in(*examples.class_names, model.class_names()));
  }
  ClassReport report = Scorer(network, examples, batch).score_by_class();
  check_overflow(network, report.overall);
  return report;
}

std::int64_t inference_batch(const Model& model) {
  // Inference keeps few activations, so it fits wherever training does; small inputs can go in
  // much larger batches than that.
  constexpr std::int64_t values = 1 << 20;
  const std::int64_t roomy = std::min<std::int64_t>(256, values / element_count(model.input()));
  // Except under `nce`, whose training never makes all of the logits.
  constexpr std::int64_t logits = 1 << 27;
  const std::vector<Layer> layers = layers_of(model);
  const bool samples = !layers.empty() && layers.back().def->name == "nce";
  const std::int64_t most = samples ? logits / layers.back().keys.integer("features") : INT64_MAX;
  return std::max<std::int64_t>(
      1, std::min(most, std::max<std::int64_t>(roomy, model.recipe().batch)));
}

Shape output_shape(const Model& model) { return Blueprint::of(model).output(); }

bool is_classifier(const Model& model) {
  const Shape shape = output_shape(model);
  return element_count(shape) == shape[0];
}

void check_classifier(const Model& model) {
  if (is_classifier(model)) return;
  fail(ErrorCode::invalid_model,
       "{}: the last layer gives {}; expected one score for each class, so end with 'flatten' and "
       "'linear: {{features: classes}}'",
       layers_of(model).back().origin, to_string(output_shape(model)));
}

std::vector<std::vector<Guess>> best_classes(const Model& model, const Tensor& outputs, int count) {
  const std::int64_t classes = count_outputs(model);
  const Shape& shape = outputs.shape();
  if (count < 1 || shape.empty() || outputs.size() != shape[0] * classes) {
    fail(ErrorCode::invalid_argument, "can't pick the best {} of {} classes from outputs of {}",
         count, classes, to_string(shape));
  }
  // The softmax of a log_softmax is that of its input, so only a softmax needs a case of its own.
  const bool independent = model.recipe().loss == Loss::bce;
  const std::string_view last = layers_of(model).back().def->name;
  const bool are_probabilities = last == "softmax" || (independent && last == "sigmoid");
  const std::vector<std::string>& names = model.class_names();

  const Tensor scores = outputs.to(DType::f32);
  std::vector<std::vector<Guess>> guesses(shape[0]);
  for (std::int64_t i = 0; i < shape[0]; ++i) {
    const std::span<const float> row = scores.values().subspan(i * classes, classes);
    const double total = log_sum_exp(row);
    for (const int label : largest(row, std::min<std::int64_t>(count, classes))) {
      const double probability =
          independent ? 1 / (1 + std::exp(-row[label])) : std::exp(row[label] - total);
      guesses[i].push_back({label, label < std::ssize(names) ? names[label] : std::to_string(label),
                            are_probabilities ? row[label] : probability});
    }
  }
  return guesses;
}

}  // namespace convolt
