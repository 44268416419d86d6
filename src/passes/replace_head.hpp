#pragma once

#include "ir/module.hpp"

namespace convolt {

/// Gives the last layer with weights so many outputs, and lets it start from random weights. If
/// their number changes, a sigmoid at the very end goes, since the new classes may exclude each
/// other.
///
/// Throws `ErrorCode::invalid_model` unless that layer's channels lead straight to the Module's
/// first output.
void replace_head(Module& module, int64_t classes);

/// Turns a head's lone score z into the two scores 0 and z, whose softmax is the sigmoid of z. It
/// returns false, and changes nothing, if anything but a sigmoid changes the score on its way out.
/// Throws as `replace_head` does.
bool split_binary_head(Module& module);

}  // namespace convolt
