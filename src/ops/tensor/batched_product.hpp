#pragma once

#include "ops/nn/linear.hpp"

namespace convolt {

struct BatchedProduct {
  bool transposed_a = false;
  bool transposed_b = false;

  /// That of one example.
  static MatrixProduct matrices(const Problem& problem);
};
CONVOLT_ATTRIBUTE(BatchedProduct, transposed_a, transposed_b)

/// (a, b) -> a · b, for each example. An operand has three axes, and is a matrix with a
/// row for each position and a column for each channel, which is how it lies in memory.
extern const OpDef batched_product_op;

}  // namespace convolt
