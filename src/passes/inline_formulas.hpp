#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Computes a cheap element-wise value again in each of its readers, if all of those are formulas,
/// and none then has more to read than before. The value is then neither written nor kept for the
/// backward pass. That pays on a device whose arithmetic is far quicker than its memory.
void inline_formulas(Graph& graph);

}  // namespace convolt
