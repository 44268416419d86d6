#pragma once

#include "ops/nn/conv.hpp"

namespace convolt {

/// (x, weight, [bias]) -> y, [winners]: y = activation(max_pool(conv(x, weight)) + bias). With a
/// monotonic activation that equals pooling last, and takes a fraction of the work. It has the
/// settings of both.
extern const OpDef conv_pool_op;

/// The two halves of a `conv_pool` problem.
struct ConvPool {
  Problem product;  ///< A convolution without an epilogue.
  Problem pool;     ///< Max pooling of the product.

  static ConvPool of(const Problem& problem);

  /// Whether all windows are 2 × 2 pixels of the product, side by side.
  bool pools_whole_squares() const;
};

}  // namespace convolt
