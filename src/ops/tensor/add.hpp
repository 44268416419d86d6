#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// (a, b) -> activation(a + b). Only fusion adds the Activation.
extern const OpDef add_op;

}  // namespace convolt
