#pragma once

#include "objective/task.hpp"

namespace convolt {

/// One class for each example.
const Task& classification();

/// Its loss: the softmax cross-entropy of the logits.
class CrossEntropyObjective : public Objective {
 public:
  CrossEntropyObjective(const Model& model, std::shared_ptr<const Module> module)
      : module_(std::move(module)), recipe_(model.recipe()), places_(model) {}

  NamedTensors fields(const Examples& examples, int64_t count) const override;
  NamedTensors random_fields(int64_t count) const override;
  std::optional<PlainField> plain_field(DType answers) const override;
  ValueIds loss_values() const override;
  bool has_loss() const override;
  ValueIds add_loss(const LossGraph& step) const override;
  double loss_of_guessing(const Examples& examples) const override;
  NamedTensors constants(const Parameters& parameters) const override;
  std::unique_ptr<Metrics> metrics(const Examples& examples) const override;
  std::vector<Prediction> results(std::span<const Tensor> outputs,
                                  const std::vector<std::string>& class_names,
                                  const PredictionOptions& options) const override;

 protected:
  const Module& module() const { return *module_; }

 private:
  std::shared_ptr<const Module> module_;
  Recipe recipe_;
  KeyPlaces places_;
};

/// Gives the model the data's classes, if it has any.
void adopt_classes(Model& model, const std::vector<std::string>& classes);

}  // namespace convolt
