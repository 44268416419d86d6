#pragma once

#include "graph/problem.hpp"

namespace convolt {

struct CrossEntropy {
  enum Input {
    logits,  ///< batch × classes; further axes have size 1.
    labels,  ///< i32, in range.
    state,
  };
  enum Output {
    losses,   ///< float32, one for each example.
    dlogits,  ///< The gradient of their mean, times the loss scale.
  };
};

/// Softmax and the negative log-likelihood in one. Attribute: "label_smoothing".
extern const OpDef cross_entropy_op;

}  // namespace convolt
