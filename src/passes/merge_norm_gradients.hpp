#pragma once

#include <functional>

#include "ir/graph.hpp"
#include "ops/nn/conv.hpp"

namespace convolt {

/// Whether a GPU takes less time for this 1 × 1 convolution's gradients as a `norm_conv_grad_op`.
/// That passes over the convolution's input three times and not seven, but multiplies twice for it.
bool merging_pays(const Convolution& conv);

/// Where only a `chosen` 1 × 1 convolution reads a batch norm's result, turns the gradients of both
/// into one `norm_conv_grad_op`. It runs after the backward pass has been added and fused.
void merge_norm_gradients(Graph& graph,
                          const std::function<bool(const Convolution&)>& chosen = merging_pays);

}  // namespace convolt
