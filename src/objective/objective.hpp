#pragma once

#include <functional>
#include <set>
#include "convolt/dataset.hpp"
#include "convolt/model.hpp"
#include "convolt/prediction.hpp"
#include "objective/batch_loader.hpp"
#include "objective/image_inference.hpp"
#include "objective/metrics.hpp"
#include "objective/slice.hpp"
#include "ops/formula/formula.hpp"
#include "ops/tensor/cast.hpp"

namespace convolt {

/// Adds a node that computes `body` of the inputs, and writes its results to the `outputs`.
Node& add_formula_node(Graph& graph, std::string name, const ValueIds& inputs,
                       const ValueIds& outputs, const std::function<Terms(const Terms&)>& body);

/// The part of a training step that an objective adds its loss to.
struct LossGraph {
  Graph& graph;
  BatchLoader& batch;
  const Recipe& recipe;
  ValueIds values;     ///< Those of `Objective::loss_values`, for this batch.
  ValueIds gradients;  ///< To be written: those of the mean loss, times the loss scale.
  ValueId losses;      ///< To be written: float32, one for each example.
  const std::set<std::string>& trained;  ///< The parameters that need a gradient.
  Slice slice;                           ///< Where this batch lies in that of all ranks.

  /// Adds a node to the loss segment.
  void add(const OpDef& op, Attrs attrs, ValueIds inputs, ValueIds outputs) const;

  /// A float32 tensor of one element, for a formula to read.
  ValueId loss_scale() const;

  /// As `add_formula_node`, in that segment.
  void add_formula(std::string name, const ValueIds& inputs, const ValueIds& outputs,
                   const std::function<Terms(const Terms&)>& body) const;

  /// A new float32 value, such as for a formula to write.
  ValueId floats(Shape shape) const { return graph.add_value({DType::f32, std::move(shape)}); }

  /// From a float32 value for each example, their mean over the batch of all ranks, as 1 × 1.
  ValueId mean_over_batch(ValueId own) const;

  /// Tells `accumulate` what the loss was divided by: the count of the examples, times their
  /// `mean_weight` if they have one, which in a usual batch is about `usual`.
  void weigh_batch(ValueId mean_weight = no_value, double usual = 1) const;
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

  /// A field that is just the answers in another type, so that a device can make it.
  struct PlainField {
    DType dtype = DType::f32;
    Shape shape;  ///< Of one example.
    CastSettings range;
  };

  /// Its only field, if it is plain for answers of this type.
  virtual std::optional<PlainField> plain_field(DType /*answers*/) const { return std::nullopt; }

  /// If its only field holds `BoxRow`s, how many each example has.
  virtual int box_rows() const { return 0; }

  // The loss.

  /// The Module's values that it reads. Each is an output, or else what the node of one reads, if
  /// the loss includes that node.
  virtual ValueIds loss_values() const = 0;

  /// False if it doesn't fit the Module, which can then learn only by a loss of the caller's own.
  virtual bool has_loss() const { return true; }

  /// False if the Module can learn by no other loss.
  virtual bool allows_other_losses() const { return true; }

  /// Adds its nodes. Returns the gradients of any parameters that it makes by itself.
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

  /// The same for an image, if that takes more than fitting it to the model's input.
  virtual std::optional<Prediction> result_for(ImageInference& /*image*/, const Model& /*model*/,
                                               const PredictionOptions& /*options*/) const {
    return std::nullopt;
  }
};

/// Throws `ErrorCode::invalid_model` unless the Module has one input and one output, which is what
/// every task needs today.
void expect_single_ports(const Module& module);
void expect_single_ports(std::size_t inputs, std::size_t outputs);

}  // namespace convolt
