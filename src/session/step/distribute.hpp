#pragma once

#include "session/weights/parameter_store.hpp"

namespace convolt {

/// The examples of a batch that one rank takes.
struct Slice {
  int64_t batch = 0;
  int64_t first = 0;
  int64_t count = 0;
  int rank = 0;
  int busy_ranks = 1;

  /// None were left for it, so it repeats some, which count for nothing.
  bool is_idle() const { return rank >= busy_ranks; }

  double share() const {
    return is_idle() ? 0 : static_cast<double>(count) / static_cast<double>(batch);
  }

  /// As even as can be, with at least `fewest` examples in each.
  static Slice of(int64_t batch, int rank, int ranks, int64_t fewest = 1);
};

/// Large enough to fill a link, and small enough for most of them to leave before the backward pass
/// ends.
inline constexpr std::size_t usual_bucket_bytes = 8 << 20;

/// Turns a `step_graph` that gathers `slice.count` examples into one rank's part of the step on the
/// whole batch. Every rank gets the same collectives in the same order, and all of them come before
/// the update, which therefore sees the same values everywhere.
void distribute(Graph& graph, const ParameterLayout& parameters, const Slice& slice,
                std::size_t bucket_bytes = usual_bucket_bytes);

}  // namespace convolt
