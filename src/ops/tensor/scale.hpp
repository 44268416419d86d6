#pragma once

#include "ir/layer.hpp"

namespace convolt {

/// (x) -> x times the attribute "factor". It is its own gradient.
extern const OpDef scale_op;

std::vector<LayerDef> scale_layers();

}  // namespace convolt
