#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Appends the backward pass of the forward segment, given that `output_gradient` is the gradient
/// of `output`. It computes only what the gradients of `sources` need, and returns those, in
/// order; `no_value` for a source that `output` doesn't depend on.
///
/// The gradient of a bound source is bound to `gradient_binding` of its name, so such a source
/// must have a single reader.
std::vector<ValueId> differentiate(Graph& graph, ValueId output, ValueId output_gradient,
                                   const std::vector<ValueId>& sources);

}  // namespace convolt
