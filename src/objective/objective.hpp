#pragma once

#include <functional>
#include <set>
#include "convolt/dataset.hpp"
#include "convolt/model.hpp"
#include "convolt/prediction.hpp"
#include "objective/batch_loader.hpp"
#include "objective/metrics.hpp"

namespace convolt {

/// The part of a training step that an objective adds its loss to.
struct LossGraph {
  Graph& graph;
  BatchLoader& batch;
  const Recipe& recipe;
  ValueIds values;     ///< Those of `Objective::loss_values`, for this batch.
  ValueIds gradients;  ///< To be written: those of the mean loss, times the loss scale.
  ValueId losses;      ///< To be written: float32, one for each example.
  const std::set<std::string>& trained;  ///< The parameters that need a gradient.

  /// Adds a node to the loss segment.
  void add(const OpDef& op, Attrs attrs, ValueIds inputs, ValueIds outputs) const;

  /// A float32 tensor of one element, for a formula to read.
  ValueId loss_scale() const;

  /// Tells `accumulate` what the mean was divided by: the count of the examples, or else the sum
  /// of their labels' `weights`, of which `usual` is the mean.
  void weigh_batch(ValueId labels = no_value, ValueId weights = no_value, double usual = 1) const;
};

/// What a task means for one Module: the fields of a batch, the loss, the metrics and the results.
/// The session and the trainer know no more of a task than this and `Task`.
class Objective {
 public:
  using Parameters = std::function<Tensor(const std::string& name)>;

  virtual ~Objective() = default;

  // The fields of a batch besides the inputs, by binding, with a row for each example.

  /// Throws unless the `count` examples have what the loss needs, in its range.
  virtual NamedTensors fields(const Examples& examples, int64_t count) const = 0;

  /// Random ones, for a benchmark.
  virtual NamedTensors random_fields(int64_t count) const = 0;

  // The loss.

  /// The Module's values that it reads. Each is an output, or else what the node of one reads, if
  /// the loss includes that node.
  virtual ValueIds loss_values() const = 0;

  /// False if it doesn't fit the Module, which can then learn only by a loss of the caller's own.
  virtual bool has_loss() const { return true; }

  /// False if the Module can learn by no other loss.
  virtual bool allows_other_losses() const { return true; }

  /// Adds its nodes, of which one has the losses and the gradient as its first two outputs.
  /// Returns the gradients of any parameters that it makes by itself.
  virtual ValueIds add_loss(const LossGraph& step) const = 0;

  /// The loss of answering alike to all of the examples.
  virtual double loss_of_guessing(const Examples& examples) const = 0;

  /// Tensors that its nodes read, by binding. Throws if a parameter that they follow from is wrong.
  virtual NamedTensors constants(const Parameters& /*parameters*/) const { return {}; }
  virtual bool has_constants_from(std::string_view /*parameter*/) const { return false; }

  /// The parameters that start from statistics of the training examples.
  virtual NamedTensors initial_values(const Examples& /*examples*/,
                                      const Parameters& /*parameters*/) const {
    return {};
  }

  // Scores and results.

  /// The Module's values that `Metrics::add` takes.
  virtual ValueIds scored_values() const { return loss_values(); }

  /// Throws unless the examples, which must outlive the result, fit the Module.
  virtual std::unique_ptr<Metrics> metrics(const Examples& examples) const = 0;

  /// What a batch of the Module's outputs says about each example.
  virtual std::vector<Prediction> results(std::span<const Tensor> outputs,
                                          const std::vector<std::string>& class_names,
                                          const PredictionOptions& options) const = 0;
};

/// Throws `ErrorCode::invalid_model` unless the Module has one input and one output, which is what
/// every task needs today.
void expect_single_ports(const Module& module);
void expect_single_ports(std::size_t inputs, std::size_t outputs);

}  // namespace convolt
