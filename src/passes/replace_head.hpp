#pragma once

#include "ir/module.hpp"

namespace convolt {

/// Gives the last layer with weights so many outputs, and lets it start from random weights. A
/// sigmoid at the very end goes, since the new classes may exclude each other.
///
/// Throws `ErrorCode::invalid_model` unless that layer's channels lead straight to the Module's
/// first output.
void replace_head(Module& module, int64_t classes);

}  // namespace convolt
