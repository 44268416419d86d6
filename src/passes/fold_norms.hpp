#pragma once

#include <functional>

#include "ir/graph.hpp"
#include "ops/nn/conv.hpp"

namespace convolt {

/// Whether a GPU takes less time for this 1 × 1 convolution and a batch norm as a `conv_norm_op`:
/// whether the bytes that it no longer moves outweigh the added work. Only ever in 16 bits, where
/// float32 moments are more exact than the tensor that they stand in for.
bool folding_pays(const Convolution& conv);

/// In a training graph, turns each `chosen` 1 × 1 convolution whose result only a batch norm reads
/// into a `conv_norm_op`. It runs after fusion has given the norms their residuals and activations,
/// and before the backward pass is added.
void fold_norms(Graph& graph, const std::function<bool(const Convolution&)>& chosen = folding_pays);

}  // namespace convolt
