#pragma once

#include <functional>
#include <span>
#include "convolt/scores.hpp"
#include "objective/postprocessing.hpp"

namespace convolt {

/// Gives the values that `Objective::scored_values` names, for a batch of inputs.
using Forward = std::function<std::vector<Tensor>(const Tensor& batch)>;

/// Scores a model on one set of examples, from the values that `Objective::scored_values` names.
class Metrics {
 public:
  virtual ~Metrics() = default;

  /// What is done to those values on the device before `add` gets them. It has to give float32.
  virtual Postprocessing postprocessing() const { return {}; }

  /// Forgets all that was added.
  virtual void reset() = 0;

  /// Takes the values of the examples from `first` on. They last for the call.
  virtual void add(int64_t first, std::span<const Tensor> values) = 0;

  /// Whether an example is more than one input of the network. `add_all` then takes the place of
  /// `add`.
  virtual bool makes_its_batches() const { return false; }
  virtual void add_all(const Forward& /*forward*/) {}

  /// If not, the result's loss is NaN.
  virtual bool has_loss() const { return true; }

  /// Once all examples have been added.
  virtual Evaluation result() const = 0;

  /// Whether the task has a part in a run's report.
  virtual bool has_report() const { return false; }

  /// That part, as HTML, once all examples have been added.
  virtual std::string report(const std::vector<std::string>& /*class_names*/) const { return {}; }
};

/// With the members that stand for metrics filled in. They are NaN where there is no such metric.
Evaluation make_evaluation(double loss, int64_t examples, std::map<std::string, double> metrics);

/// What stands for a split that is empty or wasn't scored.
Evaluation no_score();

/// NaN if it has none of that name.
double metric_of(const Evaluation& score, const std::string& name);

}  // namespace convolt
