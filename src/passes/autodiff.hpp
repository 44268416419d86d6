#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// Appends the backward pass of the forward segment, given the gradient of each of `outputs`. It
/// computes only what the gradients of `sources` need, and returns those, in order; `no_value` for
/// a source that no output depends on.
///
/// The gradient of a bound source is bound to `gradient_binding` of its name.
ValueIds differentiate(Graph& graph, const ValueIds& outputs, const ValueIds& output_gradients,
                       const ValueIds& sources);

}  // namespace convolt
