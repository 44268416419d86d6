#pragma once

#include "passes/fusion.hpp"

namespace convolt {

/// Merges neighbouring nodes that have a `Formula` over the same domain into one node of
/// `formula_op`, so that a tensor which passes between them isn't stored, or is read only once.
/// No operator has a rule of its own here.
///
/// It runs after the other fusions, on a graph whose results are bound.
void fuse_regions(Graph& graph);

/// Writes norms as formulas, inlines formulas and fuses regions, as far as `rules` ask for that.
void fuse_formulas(Graph& graph, const std::vector<Rewrite>& rules);

}  // namespace convolt
