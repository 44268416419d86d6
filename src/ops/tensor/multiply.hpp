#pragma once

#include "ir/layer.hpp"

namespace convolt {

/// (a, b) -> a × b, element by element. An input's axis of size 1 is repeated, and where the
/// output has size 1 the products are summed: so it is its own gradient. Axes that an operand
/// lacks at its end have size 1.
extern const OpDef multiply_op;

}  // namespace convolt
