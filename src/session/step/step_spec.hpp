#pragma once

#include "objective/objective.hpp"
#include "session/inference_graph.hpp"

namespace convolt {

/// What the graphs of a network's training steps are made from.
struct StepSpec {
  std::shared_ptr<const Module> module;
  std::shared_ptr<const Objective> objective;  ///< Null if no task fits the Module.
  Recipe recipe;
  KeyPlaces places;  ///< For errors.
  Target target;
  /// The norms that use their running statistics in training too, and keep them.
  std::set<std::string> fixed_norms;

  /// Throws `ErrorCode::invalid_model` if the model is wrong or doesn't state its input.
  static StepSpec of(const Model& model, Target target = {});

  /// Throws `ErrorCode::invalid_model` if there is none.
  const Objective& expect_objective() const;

  /// Unset if the loss isn't scaled, and gradients then aren't checked for overflow.
  std::optional<LossScaling> loss_scaling() const;
};

}  // namespace convolt
