#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace convolt {

/// The score of a model on some examples.
struct Evaluation {
  double loss = 0;  ///< The recipe's, without label smoothing or class weights.
  /// From 0 to 1. Of targets under `bce`, the share of outputs whose probability is on their
  /// target's side of a half; NaN under `mse`.
  double accuracy = 0;
  std::int64_t examples = 0;
  double top5_accuracy = 0;  ///< The share whose class is among the five likeliest.

  /// All of the task's metrics by name, those above included.
  std::map<std::string, double> metrics;
};

}  // namespace convolt
