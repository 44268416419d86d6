#pragma once

#include "convolt/model.hpp"
#include "ir/module_builder.hpp"

namespace convolt {

/// An output of a layer, or an input of the model.
struct Source {
  static constexpr int model_input = -1;
  static constexpr int all_outputs = -1;  ///< Of a layer with several, which nothing can read.

  int layer = model_input;  ///< Its place in the list.
  int index = 0;            ///< Among that layer's outputs, or among the model's inputs.

  bool operator==(const Source&) const = default;
};

/// One layer of a model, with blocks expanded and keys checked, defaults included.
struct Layer : ModuleBuilder::LayerUse {
  std::vector<Source> inputs;
};

/// The model's layers in order. Throws `ErrorCode::invalid_model`, naming the file and line; also
/// if the model has no layers, lacks its input or the classes that a layer counts on, or has a
/// normalisation that doesn't fit its input.
std::vector<Layer> layers_of(const Model& model);

}  // namespace convolt
