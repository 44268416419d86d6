#pragma once

#include <map>
#include <vector>

#include "convolt/dataset.hpp"
#include "convolt/network.hpp"
#include "convolt/prediction.hpp"
#include "convolt/scores.hpp"

namespace convolt {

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
  double precision = 0;  ///< The share of the guesses for it that are right; 0 without any.
  double f1 = 0;         ///< The harmonic mean of that and its accuracy, which is its recall.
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

/// Throws `ErrorCode::invalid_model` unless the model has one input and one output, as training by
/// a recipe, scoring and predicting need. The model may still leave its input and classes open.
CONVOLT_API void check_single_ports(const Model& model);

/// The shape of the last layer's values for one example. Throws `ErrorCode::invalid_model` unless
/// the layers fit together, and the model has one input and one output.
CONVOLT_API Shape output_shape(const Model& model);

/// The name under which `Network::predict` gives the features that the model's last layer with
/// weights reads. Throws `ErrorCode::invalid_model` if there is no such layer.
CONVOLT_API std::string embedding_layer(const Model& model);

/// Whether the model ends in one value for each class, and not in a feature map.
CONVOLT_API bool is_classifier(const Model& model);

/// Throws `ErrorCode::invalid_model` unless the layers fit together and make a classifier.
CONVOLT_API void check_classifier(const Model& model);

/// For each row of what `Network::predict` returned, what it means for the model's task.
CONVOLT_API std::vector<Prediction> interpret(const Model& model, const Tensor& outputs,
                                              const PredictionOptions& options = {});

/// For each row of what `Network::predict` returned, the `count` likeliest classes, best first.
CONVOLT_API std::vector<std::vector<Guess>> best_classes(const Model& model, const Tensor& outputs,
                                                         int count = 1);

}  // namespace convolt
