#pragma once

#include "session/step/parameter_plan.hpp"

namespace convolt {

/// Gives the parameters the starting values that the recipe asks for, where those aren't PyTorch's.
/// One that is to be whitened is only marked as waiting for data.
void initialize(ParameterStore& store, const Blueprint& blueprint);

/// Whitens the parameters that wait for data. `inputs` is a batch as the first layer reads it:
/// float32, channels first.
void initialize_from(ParameterStore& store, const Blueprint& blueprint, const Tensor& inputs);

}  // namespace convolt
