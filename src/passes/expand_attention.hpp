#pragma once

#include "passes/fusion.hpp"

namespace convolt {

/// Writes attention as two batched products with a softmax between them, unless one of `rules` says
/// that the back end has a kernel for it as a whole. It runs before the backward pass is added.
void expand_attention(Graph& graph, const std::vector<Rewrite>& rules);

}  // namespace convolt
