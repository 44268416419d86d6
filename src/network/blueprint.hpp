#pragma once

#include "convolt/model.hpp"
#include "graph/layer.hpp"
#include "passes/fusion.hpp"

namespace convolt {

/// What every graph of one network is made from.
struct Blueprint {
  std::vector<Layer> layers;
  Shape input;  ///< Of one example.
  DType dtype = DType::f32;
  Recipe recipe;
  std::vector<Fusion> fusions;

  /// In float32, without fusion. Throws if the model is wrong or doesn't state its input.
  static Blueprint of(const Model& model);

  /// Unset if the loss isn't scaled, and gradients then aren't checked for overflow.
  std::optional<LossScaling> loss_scaling() const;

  /// Lowers the layers by themselves.
  struct Traced {
    Graph graph;
    std::vector<ValueId> outputs;  ///< By layer.
    std::vector<ParameterDef> parameters;
  };
  Traced trace(int64_t batch = 1, bool training = false) const;

  /// The layer whose values the loss reads: the last, unless that is a softmax over the classes.
  /// `Layer::model_input` if there is no other.
  int logits_layer() const;

  /// Throws unless the output is one score for each class. Returns their number.
  int64_t classes() const;
};

}  // namespace convolt
