#pragma once

#include "ir/graph.hpp"
#include "passes/rewrite.hpp"

namespace convolt {

/// Applies `rules` wherever they fit. In `training`, it makes only nodes that can be
/// differentiated, so it runs both before the backward pass is added and after. Rules that name a
/// pass of their own are left to that.
void fuse(Graph& graph, const std::vector<Rewrite>& rules, bool training);

/// What a node does after fusion: "batch_norm+add+relu".
std::string fused_name(const Node& node);

}  // namespace convolt
