#pragma once

#include "ir/graph.hpp"

namespace convolt {

// What a Module says, in logical axes. The layout pass turns these into the operators below.

struct ReshapeSettings {
  Shape example;  ///< The batch is what is left.
};
CONVOLT_ATTRIBUTE(ReshapeSettings, example)

/// (x) -> its values, taken in channels-first order, in another shape.
extern const OpDef reshape_op;

struct PermuteSettings {
  Ints order;  ///< For each axis of the output, that of the input.
};
CONVOLT_ATTRIBUTE(PermuteSettings, order)

/// (x) -> x with its axes in another order.
extern const OpDef permute_op;

// What a program does.

/// (x) -> the same values in the output's floating-point type and layout. Both are dense. An input
/// of indices becomes float32.
extern const OpDef convert_op;

/// (x) -> the same values in the same type, where either may have any strides.
extern const OpDef copy_op;

/// In elements, for each input of a view.
struct ViewOffsets {
  Ints values;
};
CONVOLT_ATTRIBUTE(ViewOffsets, values)

/// (x) -> x's memory from an offset on, under the output's type. Nothing runs.
extern const OpDef view_op;

/// (part, ...) -> the whole in whose memory they lie, each at its offset. Nothing runs.
extern const OpDef join_op;

}  // namespace convolt
