#pragma once

#include "convolt/network.hpp"

namespace convolt {

/// A parameter's values for a file. Throws `ErrorCode::diverged` unless all are finite, so that a
/// good file isn't replaced by a useless one.
Tensor parameter_to_save(Network& network, const std::string& name);

}  // namespace convolt
