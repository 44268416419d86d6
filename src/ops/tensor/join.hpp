#pragma once

#include "ir/layer.hpp"

namespace convolt {

/// (a, b) -> activation(a + b). Only fusion adds the Activation.
extern const OpDef add_op;

/// (x, ...) -> all of them, one after the other along the channels.
extern const OpDef concat_op;

/// (x) -> as many of its channels as the output has, from the attribute "first" on.
extern const OpDef slice_op;

std::vector<LayerDef> join_layers();

}  // namespace convolt
