#pragma once

#include "objective/task.hpp"

/// What the tasks share that have a floating-point target for each output: any number under the
/// loss `mse`, and a probability under `bce`. A label stands for targets of 1 at its class and 0 at
/// the others.
namespace convolt {

class TargetTask : public Task {
 public:
  std::vector<std::string> metric_names() const override;
  bool takes_targets() const override { return true; }
  void check(const Dataset& data) const override;
  void complete(Model& model, const Dataset& data) const override;
  void describe(const Examples& examples, int64_t index, DataSurvey::Example& example,
                std::vector<int64_t>& class_counts) const override;
};

/// For a model that has one of those losses, but names no task.
const Task& any_targets();

class TargetObjective : public Objective {
 public:
  TargetObjective(const Model& model, std::shared_ptr<const Module> module);

  NamedTensors fields(const Examples& examples, int64_t count) const override;
  NamedTensors random_fields(int64_t count) const override;
  std::optional<PlainField> plain_field(DType answers) const override;
  ValueIds loss_values() const override;
  ValueIds add_loss(const LossGraph& step) const override;
  std::unique_ptr<Metrics> metrics(const Examples& examples) const override;

 protected:
  /// `targets` are float32, in the outputs' shape.
  virtual std::unique_ptr<Metrics> target_metrics(const Examples& examples,
                                                  Tensor targets) const = 0;

  const Module& module() const { return *module_; }

  /// As float32, in the outputs' shape. Throws unless they fit those and the loss.
  Tensor checked(const Tensor& targets, int64_t count) const;

 private:
  Tensor one_hot(const std::vector<int>& labels, int64_t count) const;

  std::shared_ptr<const Module> module_;
  Recipe recipe_;
  KeyPlaces places_;
  Shape output_;  ///< Of one example.
};

}  // namespace convolt
