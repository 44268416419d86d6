#pragma once

#include "ir/layer.hpp"

namespace convolt {

/// (x) -> the same values in the output's floating-point type and layout.
extern const OpDef convert_op;

/// (x) -> the same memory under the output's type: a view, for which nothing runs.
extern const OpDef reshape_op;

}  // namespace convolt
