#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// For each node, whether any of `results` depends on it.
std::vector<bool> needed_for(const Graph& graph, const std::vector<ValueId>& results);

/// Removes the nodes that none of `results` depends on.
void prune(Graph& graph, const std::vector<ValueId>& results);

/// Whether `value` is a temporary that is read just once, so that it can go with that reader.
bool has_one_reader(const Graph& graph, ValueId value);

}  // namespace convolt
