#pragma once

#include <array>

#include "ir/graph.hpp"

namespace convolt {

/// A stream's nodes run in order, beside those of the other streams.
inline constexpr int max_streams = 3;

/// Moves small nodes that make nothing but parameters' gradients off stream 0. No later node of the
/// backward pass waits for them, and a small kernel leaves most of a GPU idle. Updates that
/// belong to single layers take the streams in turn.
void assign_streams(Graph& graph, int streams);

/// What runs before what. A stream waits for another only where a node depends on that stream, and
/// then for all that stream has been given so far. All streams meet at the end of each segment.
class Ordering {
 public:
  explicit Ordering(const Graph& graph);

  /// The streams that have to be waited for before the node starts.
  const std::vector<int>& waits(int node) const { return nodes_[node].waits; }

  /// Whether `first` is certain to have finished when `second` starts.
  bool precedes(int first, int second) const {
    return first <= nodes_[second].finished[nodes_[first].stream];
  }

  /// For each stream, the last of its nodes known to have finished.
  using Clock = std::array<int, max_streams>;
  const Clock& finished_before(int node) const { return nodes_[node].finished; }

 private:
  struct Place {
    int stream = 0;
    Clock finished{};
    std::vector<int> waits;
  };

  std::vector<Place> nodes_;
};

}  // namespace convolt
