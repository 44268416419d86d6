#pragma once

#include <optional>
#include <span>

#include "convolt/evaluation.hpp"
#include "train/inference_pass.hpp"

namespace convolt {

/// What stands for a split that is empty or wasn't scored.
Evaluation no_score();

double log_sum_exp(std::span<const float> logits);

/// The number of classes. Throws unless the model is a classifier.
std::int64_t count_outputs(const Model& model);

/// Scores one split, as often as needed.
class Scorer {
 public:
  /// Checks the examples against the model, and compiles all that scoring needs. `network` and
  /// `examples` must outlive this object.
  Scorer(Network& network, const Examples& examples, std::int64_t batch, bool repeated = false);

  Evaluation score() { return tally(nullptr); }
  ClassReport score_by_class();

 private:
  Evaluation tally(ClassReport* report);
  Evaluation compare_with_targets(InferencePass& pass) const;

  const Examples& examples_;
  Loss loss_;
  std::int64_t classes_ = 0;
  bool tallies_ = false;
  Tensor targets_;
  std::optional<InferencePass> pass_;
};

}  // namespace convolt
