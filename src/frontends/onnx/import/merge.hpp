#pragma once

#include "frontends/onnx/import/assembler.hpp"
#include "ops/formula/formula.hpp"

namespace convolt::onnx {

/// A formula with the values that it reads, of which the first differs between examples.
struct Expression {
  Formula formula;
  ValueIds inputs;
};

/// The same in one formula with those that make its inputs, if they all read just one value that
/// differs between examples.
std::optional<Expression> merged(const Assembler& assembler, const Expression& expression);

/// Adds its node, whose result has this shape. GELU and SiLU become the activations that back ends
/// fuse into products.
ValueId add_expression(Assembler& assembler, const Expression& expression, const Shape& shape,
                       int64_t index_count = 0);

}  // namespace convolt::onnx
