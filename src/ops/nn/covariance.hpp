#pragma once

#include "ir/problem.hpp"

namespace convolt {

struct Covariance {
  enum Input {
    a,
    b,  ///< Optional, with its mean. Without it, a takes its place.
    b_mean,
  };
  enum Output {
    matrix,  ///< a's channels × b's channels; biased.
    mean,    ///< Of a.
  };
};

/// The covariances between the channels of two tensors, over the batch and all positions. The
/// results have `statistics_type`.
extern const OpDef covariance_op;

}  // namespace convolt
