#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// For each node, whether any of `results` depends on it.
std::vector<bool> needed_for(const Graph& graph, const std::vector<ValueId>& results);

/// Removes the nodes that none of `results` depends on.
void prune(Graph& graph, const std::vector<ValueId>& results);

/// Whether `value` is a temporary that is read just once, so that it can go with that reader.
bool has_one_reader(const Graph& graph, ValueId value);

/// Moves each node that reads a temporary before it has been written to just behind its writer.
void delay_early_readers(Graph& graph);

/// Throws `ErrorCode::internal` if any node reads a temporary that no earlier one has written.
void check_order(const Graph& graph);

/// Puts the nodes in the order of their segments, keeping the order within each.
void sort_by_segment(Graph& graph);

}  // namespace convolt
