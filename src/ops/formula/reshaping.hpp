#pragma once

#include "ir/formula.hpp"

// Formulas whose result has another shape than their inputs broadcast to. Each has its `Formula`
// and a `ResultShape`.

namespace convolt {

struct ResultShape {
  Shape example;
  /// If not 0, the result holds indices below this, which its type must be able to tell apart.
  int64_t index_count = 0;
};
CONVOLT_ATTRIBUTE(ResultShape, example, index_count)

/// (inputs...) -> y, which has size 1 along the axes that are summed, or along the channels if the
/// formula combines those.
extern const OpDef reduce_op;

/// (x) -> x, repeated along its axes of size 1.
extern const OpDef expand_op;

/// (x, input) -> x, repeated for each example of a model's input, and in that one's type. x is the
/// same for all examples. Lowering drops the second operand.
extern const OpDef for_each_example_op;

/// The formula of the last two.
Formula repetition();

}  // namespace convolt
