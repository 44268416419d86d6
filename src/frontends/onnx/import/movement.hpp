#pragma once

#include "frontends/onnx/import/assembler.hpp"
#include "ops/tensor/resample.hpp"

// Operations that only pick and move elements.

namespace convolt::onnx {

/// A constant without elements.
Operand empty(const Shape& shape, Kind kind);

/// The one whose placement the others follow: the largest computed one, if there is any.
const Operand& leading(const OperandList& operands);

/// For each new axis, `order` has the old one.
Operand transposed(Assembler& assembler, const Operand& x, const Ints& order);

Operand reshaped(Assembler& assembler, const Operand& x, const Shape& shape);

/// With axes of size 1 before its own.
Operand with_rank(Assembler& assembler, const Operand& x, int rank);

/// Broadcast to `shape`.
Operand expanded(Assembler& assembler, const Operand& x, const Shape& shape);

/// Parts of these sizes, which may be 0.
OperandList split(Assembler& assembler, const Operand& x, int64_t axis, const Ints& sizes);

Operand sliced(Assembler& assembler, const Operand& x, int64_t axis, int64_t first, int64_t count);

/// The entries at these places along an axis.
Operand picked(Assembler& assembler, const Operand& x, int64_t axis, const Ints& places);

Operand concatenated(Assembler& assembler, OperandList parts, int64_t axis);

/// Padded or resized along the axes that have a map.
Operand resampled(Assembler& assembler, Operand x, std::map<int64_t, AxisMap> maps,
                  double filling = 0);

}  // namespace convolt::onnx
