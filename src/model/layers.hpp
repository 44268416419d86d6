#pragma once

#include "convolt/model.hpp"
#include "graph/layer.hpp"

namespace convolt {

/// The model's layers in order, with blocks expanded, `from` resolved and every key checked. The
/// last one is the output. Throws `ErrorCode::invalid_model`, naming the file and line.
std::vector<Layer> layers_of(const Model& model);

}  // namespace convolt
