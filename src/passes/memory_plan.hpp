#pragma once

#include <span>

#include "passes/streams.hpp"

namespace convolt {

/// Memory that a value owns starts at a multiple of this, which suits each vendor library.
inline constexpr std::size_t memory_alignment = 256;

/// Where the temporaries and the kernels' scratch memory lie in one arena.
struct MemoryPlan {
  static constexpr std::size_t elsewhere = -1;

  /// By value. `elsewhere` for one that is bound, unused, or made by the setup segment.
  std::vector<std::size_t> values;
  std::vector<std::size_t> scratch;  ///< By node.
  std::size_t bytes = 0;
};

/// Two blocks share memory only if every use of one is ordered before every use of the other.
/// Without `reuse`, none do.
MemoryPlan plan_memory(const Graph& graph, const Ordering& ordering,
                       std::span<const std::size_t> scratch_bytes, bool reuse = true);

}  // namespace convolt
