#pragma once

#include "convolt/model.hpp"

namespace convolt {

/// The layers of timm's model of this name, with its parameters' names. `pooling` is timm's
/// `global_pool`, or empty for the usual one. Throws `ErrorCode::invalid_data`, with the list of
/// the known names.
Model timm_architecture(const std::string& name, const std::string& pooling);

}  // namespace convolt
