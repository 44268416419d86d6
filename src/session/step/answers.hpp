#pragma once

#include "session/network_state.hpp"

// From the answers that a caller gives a step to its program, and back to its loss.

namespace convolt {

/// Throws unless they have a row for each example.
Examples with_targets(const Tensor& targets);

/// Throws unless they are whole numbers, one for each example.
std::vector<int> labels_in(const Tensor& labels);

/// Labels if there is one whole number for each example, and otherwise targets.
Examples as_answers(const Tensor& answers);

void write_fields(Program& program, const NamedTensors& fields);

/// Waits for the step.
float mean_loss(Program& program);

}  // namespace convolt
