#pragma once

#include "ir/graph.hpp"

namespace convolt {

struct ConcatSettings {
  int64_t axis = 1;
};
CONVOLT_ATTRIBUTE(ConcatSettings, axis)

/// (x, ...) -> all of them, one after the other along the axis. The layout pass leaves a back end
/// only those along the channels.
extern const OpDef concat_op;

struct SplitSettings {
  int64_t axis = 1;
  Ints sizes;
};
CONVOLT_ATTRIBUTE(SplitSettings, axis, sizes)

/// (x) -> its parts along the axis, each of which may be left out. The layout pass turns it into
/// views and copies.
extern const OpDef split_op;

struct SliceSettings {
  int64_t first = 0;
};
CONVOLT_ATTRIBUTE(SliceSettings, first)

/// (x) -> as many of its channels as the output has, from `first` on.
extern const OpDef slice_op;

/// () -> zeros: the gradient of a part that nothing reads.
extern const OpDef zeros_op;

}  // namespace convolt
