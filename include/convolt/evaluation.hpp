#pragma once

#include <map>
#include <vector>

#include "convolt/dataset.hpp"
#include "convolt/network.hpp"

namespace convolt {

/// The score of a model on some examples.
struct Evaluation {
  double loss = 0;  ///< The recipe's, without label smoothing or class weights.
  /// From 0 to 1. Of targets under `bce`, the share of outputs whose probability is on their
  /// target's side of a half; NaN under `mse`.
  double accuracy = 0;
  std::int64_t examples = 0;
  double top5_accuracy = 0;  ///< The share whose class is among the five likeliest.
};

/// Scores every example exactly once, in inference mode. A `batch` of 0 picks a size that suits the
/// model. Without examples, the loss and the accuracies are NaN.
CONVOLT_API Evaluation evaluate(Network& network, const Examples& examples, std::int64_t batch = 0);

/// How the examples of one class fared.
struct ClassScore {
  std::int64_t examples = 0;
  double accuracy = 0;  ///< NaN without examples.
  /// A row of the confusion matrix, without its zeros: how often each label was guessed. Scores of
  /// NaN make no guess.
  std::map<int, std::int64_t> guesses;
};

/// An example whose likeliest class is a wrong one.
struct Mistake {
  std::int64_t example = 0;  ///< Its place among the examples.
  int guess = 0;             ///< That class's label.
  double probability = 0;    ///< That the model gives its guess.
};

/// What `evaluate_by_class` returns.
struct ClassReport {
  Evaluation overall;
  std::vector<ClassScore> classes;  ///< By the examples' labels; none for targets.
  std::vector<Mistake> mistakes;    ///< The most confident, from the surest on.

  static constexpr std::size_t max_mistakes = 24;
};

/// `evaluate`, with the score of each class too.
CONVOLT_API ClassReport evaluate_by_class(Network& network, const Examples& examples,
                                          std::int64_t batch = 0);

/// The batch size at which to run many examples through the model in inference mode.
CONVOLT_API std::int64_t inference_batch(const Model& model);

/// A class that a model offers for an example.
struct Guess {
  int label = 0;
  std::string name;        ///< The label as text, if the model has no name for it.
  double probability = 0;  ///< From 0 to 1.
};

/// The shape of the last layer's values for one example. Throws `ErrorCode::invalid_model` unless
/// the layers fit together.
CONVOLT_API Shape output_shape(const Model& model);

/// Whether the model ends in one value for each class, and not in a feature map.
CONVOLT_API bool is_classifier(const Model& model);

/// Throws `ErrorCode::invalid_model` unless the layers fit together and make a classifier.
CONVOLT_API void check_classifier(const Model& model);

/// For each row of what `Network::predict` returned, the `count` likeliest classes, best first.
CONVOLT_API std::vector<std::vector<Guess>> best_classes(const Model& model, const Tensor& outputs,
                                                         int count = 1);

}  // namespace convolt
