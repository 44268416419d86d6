#pragma once

#include "ir/problem.hpp"

namespace convolt {

/// (x) -> x in the output's shape: cut off, or filled up with zeros, at the end of its first two
/// axes. It is its own gradient.
extern const OpDef pad_or_crop_op;

}  // namespace convolt
