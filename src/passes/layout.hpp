#pragma once

#include <functional>
#include "ir/graph.hpp"

namespace convolt {

/// Whether a back end has a kernel for a problem among whose operands some are strided.
using TakesStrides = std::function<bool(const Problem&)>;

/// Decides where the values lie that only rearrange others, once the backward pass is there.
///
/// A chain of reshapes, permutations and splits becomes one view of its source. That costs nothing
/// if it is dense, or if the kernels that read it take its strides; otherwise it is copied once.
/// Likewise a part of a concatenation is written straight into the whole where its kernels allow.
///
/// A strided operand of any kernel but a copy starts at a multiple of `alignment` bytes.
void assign_layouts(Graph& graph, const TakesStrides& takes_strides, std::size_t alignment = 1);

}  // namespace convolt
