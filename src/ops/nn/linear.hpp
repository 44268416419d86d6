#pragma once

#include "ops/nn/weighted.hpp"

namespace convolt {

/// (x: batch × in, weight: out × in, [bias], [residual]) -> y: batch × out; see weighted.hpp.
/// If x has spatial axes, each position counts as an example.
extern const OpDef linear_op;

/// (dy, weight) -> dx
extern const OpDef linear_data_grad_op;

/// From fusion: `linear_data_grad_op`, and then `activation_grad_op`; see `ActivatedDataGrad`.
extern const OpDef activated_linear_data_grad_op;

/// (dy, x) -> dweight
extern const OpDef linear_weight_grad_op;

/// Each of these as a row-major product: output (m × n) = input 0 (m × k) · input 1 (k × n),
/// where an input may be stored transposed.
struct MatrixProduct {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  bool transposed_a = false;
  bool transposed_b = false;

  static MatrixProduct of(const Problem& problem);

  /// For reference loops: the output's element at this place in memory.
  double element(const double* a, const double* b, int64_t index) const;
};

/// Throws `ErrorCode::invalid_model` unless a layer's input is batch × features.
void expect_features(const TensorType& x);

}  // namespace convolt
