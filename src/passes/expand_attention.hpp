#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Writes attention as two batched products with a softmax between them, for a back end that has no
/// kernel for it as a whole. It runs before the backward pass is added.
void expand_attention(Graph& graph);

}  // namespace convolt
