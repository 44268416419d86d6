#pragma once

#include "convolt/evaluation.hpp"
#include "ir/module.hpp"
#include "objective/metrics.hpp"

namespace convolt {

/// Accuracies, the confusion matrix and the worst mistakes, from logits and labels.
class ClassMetrics final : public Metrics {
 public:
  /// Throws unless the Module is a classifier that has all of the examples' labels.
  ClassMetrics(const Module& module, const Recipe& recipe, const Examples& examples);

  Postprocessing postprocessing() const override;
  void reset() override;
  void add(int64_t first, std::span<const Tensor> values) override;
  Evaluation result() const override;
  bool has_report() const override { return true; }
  std::string report(const std::vector<std::string>& class_names) const override;

  ClassReport by_class() const;

 private:
  void add_example(int64_t index, std::span<const float> row);

  const Examples& examples_;
  Loss loss_;
  int64_t classes_;
  bool summarizes_;
  double loss_sum_ = 0;
  double correct_ = 0;
  double among_five_ = 0;
  std::vector<int> guesses_;  ///< By example; -1 where the scores were NaN.
  std::vector<Mistake> mistakes_;
};

}  // namespace convolt
