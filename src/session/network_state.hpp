#pragma once

#include "convolt/network.hpp"
#include "core/internals.hpp"
#include "session/inputs.hpp"
#include "session/step/training.hpp"

namespace convolt {

/// What stands behind a Network.
struct NetworkState {
  NetworkState(Model given, const Device& device, const NetworkOptions& options);

  /// Replaces the model by one that differs in nothing but its class names, its preprocessing and
  /// its provenance.
  void describe_as(Model other);

  /// See `Network::initialize_from`. `inputs` are checked.
  void initialize_from(const Tensors& inputs);

  /// The Module's `values` in inference mode, for checked inputs.
  Tensors predict(const Tensors& inputs, const ValueIds& values);

  const Module& module() const { return session.module(); }

  /// Throws `ErrorCode::invalid_model` if no task fits the model.
  const Objective& objective() const { return training.spec().expect_objective(); }

  Model model;
  Session session;
  Training training;

 private:
  NetworkState(Model& given, StepSpec spec, const Device& device, const NetworkOptions& options);
};

/// What `infer` says about these outputs.
std::vector<Prediction> results_of(const Objective& objective, const Model& model,
                                   const Tensors& outputs, const PredictionOptions& options);

void check_options(const PredictionOptions& options);

}  // namespace convolt
