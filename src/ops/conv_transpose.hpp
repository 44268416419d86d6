#pragma once

#include "graph/layer.hpp"

namespace convolt {

/// (x, bias) -> x with the bias added to each channel.
extern const OpDef add_bias_op;

/// A transposed convolution is the data gradient of the convolution that it undoes.
std::vector<LayerDef> conv_transpose_layers();

}  // namespace convolt
