#pragma once

#include "ops/kernel_check.hpp"

namespace convolt::test {

/// A problem of `formula_op` with any primitives, shapes, broadcasts and sums.
struct RandomFormula {
  Problem problem;
  HostOperands operands;  ///< Its inputs are filled.

  /// `dtype` is that of most operands, and the others are float32.
  RandomFormula(int seed, DType dtype);
};

}  // namespace convolt::test
