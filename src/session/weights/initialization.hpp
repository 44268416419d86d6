#pragma once

#include "session/step/step_spec.hpp"
#include "session/weights/parameter_store.hpp"

namespace convolt {

/// Gives the starting values that the recipe asks for, where those aren't PyTorch's.
ParameterStore::Initializer initializer_for(const StepSpec& spec);

/// The names of the parameters that start from data. Throws `ErrorCode::invalid_model` for one that
/// can't.
std::vector<std::string> whitened_parameters(const StepSpec& spec);

/// The starting values of one of those. `batch` gives examples of the input with that place, as the
/// first layer reads them: float32, channels first.
Tensor whitened(const Module& module, const ParameterDef& def,
                const std::function<Tensor(std::size_t port)>& batch);

}  // namespace convolt
