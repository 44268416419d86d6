#pragma once

#include "ir/formula.hpp"
#include "ir/graph.hpp"

namespace convolt {

/// A node's formula, as the passes that join formulas see it.
struct Region {
  Formula formula;
  Shape domain;
  Ints summed;  ///< The axes along which some of its outputs are summed.

  /// Empty unless the node has a formula, and may be joined with others.
  static std::optional<Region> of(const Graph& graph, const Node& node);
};

/// A node with its region.
struct RegionNode {
  Node node;
  Region region;
};

/// One node that computes `first` and then `second`, which have the same domain. It writes the
/// outputs of both, but for those of `first` that are `dropped`. Empty if it would be too large for
/// one kernel, or have another domain.
std::optional<RegionNode> spliced(const Graph& graph, const RegionNode& first,
                                  const RegionNode& second, const ValueIds& dropped);

}  // namespace convolt
