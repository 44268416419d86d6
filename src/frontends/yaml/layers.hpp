#pragma once

#include <map>

#include "convolt/model.hpp"
#include "ir/layer.hpp"

namespace convolt {

/// The model's layers in order, with blocks expanded, `from` resolved and every key checked. The
/// last one is the output. Throws `ErrorCode::invalid_model`, naming the file and line; also if
/// the model has no layers, lacks its input or the classes that a layer counts on, or has a
/// normalisation that doesn't fit its input.
std::vector<Layer> layers_of(const Model& model);

/// For the name of each layer, block and repeat, the place of the layer that gives its output.
std::map<std::string, int> outputs_by_name(const Model& model);

/// Holds a recipe that was made in code to the limits of a model file's `train` section. Throws
/// `ErrorCode::invalid_model`.
void validate(const Recipe& recipe, const std::string& origin = "the recipe");

}  // namespace convolt
