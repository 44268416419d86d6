#pragma once

#include "objective/slice.hpp"
#include "session/weights/parameter_store.hpp"

namespace convolt {

/// Large enough to fill a link, and small enough for most of them to leave before the backward pass
/// ends.
inline constexpr std::size_t usual_bucket_bytes = 8 << 20;

/// Turns a `step_graph` of this slice into one rank's part of the step on the
/// whole batch. Every rank gets the same collectives in the same order, and all of them come before
/// the update, which therefore sees the same values everywhere.
void distribute(Graph& graph, const ParameterLayout& parameters, const Slice& slice,
                std::size_t bucket_bytes = usual_bucket_bytes);

}  // namespace convolt
