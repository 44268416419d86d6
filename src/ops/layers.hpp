#pragma once

#include "ir/layer.hpp"

namespace convolt {

/// Every kind of layer that a model file can name.
const std::vector<LayerDef>& layer_defs();

/// Null for an unknown name.
const LayerDef* find_layer_def(std::string_view name);

}  // namespace convolt
