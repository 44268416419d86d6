#pragma once

#include "ir/layer.hpp"

namespace convolt {

/// (a, b) -> activation(a + b). Only fusion adds the Activation.
extern const OpDef add_op;

/// (x, ...) -> all of them, one after the other along the channels.
extern const OpDef concat_op;

struct SliceSettings {
  int64_t first = 0;
};
CONVOLT_ATTRIBUTE(SliceSettings, first)

/// (x) -> as many of its channels as the output has, from `first` on.
extern const OpDef slice_op;

}  // namespace convolt
