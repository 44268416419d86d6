#pragma once

#include <map>

#include "convolt/model.hpp"
#include "frontends/yaml/key_places.hpp"
#include "ir/layer.hpp"
#include "passes/fusion.hpp"

namespace convolt {

/// What every graph of one network is made from.
struct Blueprint {
  std::vector<Layer> layers;
  Shape input;  ///< Of one example.
  DType dtype = DType::f32;
  Recipe recipe;
  std::vector<Fusion> fusions;
  KeyPlaces places;                            ///< For errors.
  std::map<std::string, int> outputs_by_name;  ///< Of layers and blocks.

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

  /// The place of the layer with this name, or of the one that gives the output of such a block:
  /// the last if it is empty, `Layer::model_input` for
  /// "input". Throws `ErrorCode::invalid_argument`, suggesting the nearest name.
  int find_layer(std::string_view name) const;

  /// The layer whose values the loss reads: the last, unless the loss includes that one: a softmax
  /// over the classes under the cross-entropy, a sigmoid under `bce`. `Layer::model_input` if there
  /// is no other.
  int logits_layer() const;

  /// The last layer's shape for one example.
  Shape output() const;

  /// Whether the loss takes a float32 target for each output, and not labels.
  bool takes_targets() const { return recipe.loss != Loss::cross_entropy; }

  /// How many rows the smallest embedding has. If there is any, the input is indices.
  std::optional<int64_t> index_count() const;

  /// As the first layers read it.
  TensorType input_type(int64_t batch) const;

  /// The last layer if that is `nce`, which then stands in for the loss. Otherwise null.
  const Layer* nce() const { return layers.back().def->name == "nce" ? &layers.back() : nullptr; }

  /// Throws unless the output is one score for each class. Returns their number.
  int64_t classes() const;
};

/// Whether a training step can run at this batch size: batch norm needs more than one value in
/// each channel.
bool can_train_at(const Model& model, std::int64_t batch_size);

}  // namespace convolt
