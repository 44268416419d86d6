#pragma once

#include "ir/graph.hpp"

// Operators that all ranks of a data-parallel step run together. No back end has kernels for them.
// Their first input has the binding `channel_binding`, and its address is that of a Channel.

namespace convolt {

inline constexpr const char* channel_binding = ":channel";

struct RankSum {
  int64_t count = 0;
};
CONVOLT_ATTRIBUTE(RankSum, count)

/// (channel, values...) -> values..., in place. Sums over the ranks `count` elements,
/// from the first operand's on. The others lie among those.
extern const OpDef sum_over_ranks_op;

/// (channel, values) -> values, in place: those of rank 0.
extern const OpDef broadcast_op;

struct RankPart {
  int64_t first = 0;
};
CONVOLT_ATTRIBUTE(RankPart, first)

/// (channel, [part]) -> whole. Each rank's part comes to stand from element `first` on.
extern const OpDef join_ranks_op;

inline bool is_collective(const Node& node) {
  return node.op == &sum_over_ranks_op || node.op == &broadcast_op || node.op == &join_ranks_op;
}

}  // namespace convolt
