#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Moves each node that reads a temporary before it has been written to just behind its writer.
void delay_early_readers(Graph& graph);

/// Throws `ErrorCode::internal` if any node reads a temporary that no earlier one has written.
void check_order(const Graph& graph);

/// Puts the nodes in the order of their segments, keeping the order within each.
void sort_by_segment(Graph& graph);

}  // namespace convolt
