#pragma once

#include <cmath>

#include "ir/problem.hpp"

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

struct LabelSmoothing {
  double share = 0;
};
CONVOLT_ATTRIBUTE(LabelSmoothing, share)

/// Softmax and the negative log-likelihood in one.
extern const OpDef cross_entropy_op;

struct TargetLoss {
  enum Input {
    outputs,
    targets,  ///< float32, of the same shape and layout.
    state,
  };
  enum Output {
    losses,    ///< float32: for each example, the mean over its outputs.
    doutputs,  ///< The gradient of their mean, times the loss scale.
  };
};

/// The binary cross-entropy of logits, and the squared error.
extern const OpDef bce_op;
extern const OpDef mse_op;

/// One output's part in `bce` (if `binary`) or `mse`.
template <class T>
struct LossTerm {
  T loss;
  T slope;

  CONVOLT_HOST_DEVICE static LossTerm of(bool binary, T output, T target) {
    if (!binary) return {(output - target) * (output - target), 2 * (output - target)};
    // In this form no exponential overflows, and a confident answer keeps its digits.
    const T tail = std::exp(-std::fabs(output));
    const T side = output > 0 ? 1 : 0;
    const T doubt = tail / (1 + tail);
    return {(side - target) * output + std::log1p(tail),
            side - target + (output > 0 ? -doubt : doubt)};
  }
};

}  // namespace convolt
