#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Writes a batch norm as its statistics and a formula, and its gradient as two formulas. It does
/// so where a formula or a concatenation reads the norm, or where its activation is none of those
/// that the norm's own kernels are made for.
void expand_batch_norms(Graph& graph);

/// Writes each group norm and its gradient as formulas: one that sums each channel of each example,
/// small ones that combine those sums by group, and one that applies the result.
void expand_group_norms(Graph& graph);

}  // namespace convolt
