#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Trades time for memory. The results of batch norms, dropout and formulas are computed
/// again when the backward segment needs them, each once, wherever that takes only values that it
/// keeps anyway. The forward pass then frees them as soon as it has read them.
void recompute(Graph& graph);

}  // namespace convolt
