#pragma once

#include <array>

#include "ir/graph.hpp"

namespace convolt {

/// A lane is a stream: its nodes run in order, beside those of the other lanes.
inline constexpr int max_lanes = 3;

/// Moves small nodes that make nothing but parameters' gradients off lane 0. No later node of the
/// backward pass waits for them, and a small kernel leaves most of a GPU idle. Updates that
/// belong to single layers take the lanes in turn.
void assign_lanes(Graph& graph, int lanes);

/// What runs before what. A lane waits for another only where a node depends on that lane, and
/// then for all that lane has been given so far. All lanes meet at the end of each segment.
class Ordering {
 public:
  explicit Ordering(const Graph& graph);

  /// The lanes that have to be waited for before the node starts.
  const std::vector<int>& waits(int node) const { return nodes_[node].waits; }

  /// Whether `first` is certain to have finished when `second` starts.
  bool precedes(int first, int second) const {
    return first <= nodes_[second].finished[nodes_[first].lane];
  }

  /// For each lane, the last of its nodes known to have finished.
  using Clock = std::array<int, max_lanes>;
  const Clock& finished_before(int node) const { return nodes_[node].finished; }

 private:
  struct Place {
    int lane = 0;
    Clock finished{};
    std::vector<int> waits;
  };

  std::vector<Place> nodes_;
};

}  // namespace convolt
