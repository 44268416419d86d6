#pragma once

#include "session/step/step_spec.hpp"
#include "session/weights/parameter_store.hpp"

namespace convolt {

/// Appends the update segment. Its stages each go over all banks before the next begins: the
/// overflow check, accumulation, clipping, the optimizers, and the step's bookkeeping, which adds
/// up `losses` unless that is `no_value`.
void add_update(Graph& graph, const StepSpec& spec, const ParameterLayout& parameters,
                ValueId losses);

/// Segment: update. It makes the weights and their average change places.
Graph swap_average_graph(const ParameterLayout& parameters);

}  // namespace convolt
