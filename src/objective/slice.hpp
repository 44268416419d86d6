#pragma once

#include <algorithm>

#include "core/portable.hpp"

namespace convolt {

/// The examples of a batch that one rank takes.
struct Slice {
  int64_t batch = 0;
  int64_t first = 0;
  int64_t count = 0;
  int rank = 0;
  int busy_ranks = 1;
  bool is_shared = false;  ///< There are other ranks.

  /// None were left for it, so it repeats some, which count for nothing.
  bool is_idle() const { return rank >= busy_ranks; }

  double share() const {
    return is_idle() ? 0 : static_cast<double>(count) / static_cast<double>(batch);
  }

  static Slice whole(int64_t batch) { return {batch, 0, batch}; }

  /// As even as can be, with at least `fewest` examples in each.
  static Slice of(int64_t batch, int rank, int ranks, int64_t fewest = 1) {
    const auto busy = static_cast<int>(std::clamp<int64_t>(batch / fewest, 1, ranks));
    if (rank >= busy) return {batch, 0, std::min(fewest, batch), rank, busy, ranks > 1};
    const int64_t first = batch * rank / busy;
    return {batch, first, batch * (rank + 1) / busy - first, rank, busy, ranks > 1};
  }
};

}  // namespace convolt
