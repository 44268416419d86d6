#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "convolt/api.hpp"

namespace convolt {

/// The score of a model on some examples.
struct Evaluation {
  double loss = 0;  ///< The recipe's, without label smoothing or class weights.
  /// From 0 to 1. Of targets under `bce`, the share of outputs whose probability is on their
  /// target's side of a half; NaN under `mse`.
  double accuracy = 0;
  std::int64_t examples = 0;
  double top5_accuracy = 0;  ///< The share whose class is among the five likeliest.

  /// All of the task's metrics by name, with those above but without the loss.
  std::map<std::string, double> metrics;
  /// Those that have a value for each class, such as "iou". Epochs don't keep them.
  std::map<std::string, std::vector<double>> class_metrics;
};

/// A metric as people read it.
struct CONVOLT_API Score {
  std::string name;  ///< Its key in `Evaluation::metrics`, or in `class_metrics`.
  double value = 0;

  std::string title() const;  ///< "accuracy", "mIoU".
  bool is_share() const;      ///< Whether it runs from 0 to 1, and is shown in percent.
  std::string text() const;   ///< "91.25%", "0.8312"; "-" for NaN.
};

/// Of these metrics, the one or two that tell the most, and the one that picks the best epoch
/// first.
CONVOLT_API std::vector<Score> main_scores(const std::map<std::string, double>& metrics);

}  // namespace convolt
