#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Lets each tiny data gradient go on through the activation before its layer, since starting a
/// second kernel would take as long as the work. The gradient of a bias before that activation
/// becomes a node of its own. It runs after the backward pass has been added and fused.
void merge_activation_gradients(Graph& graph);

}  // namespace convolt
