#pragma once

#include "convolt/inspect.hpp"
#include "session/blueprint.hpp"

namespace convolt {

/// The part of `summarize` that needs no device.
std::vector<LayerSummary> describe_layers(const Blueprint& blueprint);

}  // namespace convolt
