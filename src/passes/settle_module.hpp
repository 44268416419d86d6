#pragma once

#include "ir/module.hpp"

namespace convolt {

/// For a Module whose layers were only begun. Drops the nodes, parameters, constants, layers and
/// names that its outputs don't need, and gives each layer that is left its inputs and outputs. A
/// parameter then belongs to the first layer that reads it.
void settle_module(Module& module);

}  // namespace convolt
