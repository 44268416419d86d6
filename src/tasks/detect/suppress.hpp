#pragma once

#include "convolt/prediction.hpp"
#include "data/fit.hpp"

namespace convolt {

struct BoxLimits {
  double threshold = 0;      ///< The score that a box has to exceed.
  int64_t most = INT64_MAX;  ///< Boxes of one class.
};

/// Turns one example's output of a detector, 1 × (4 + classes) × points in float32, into boxes
/// within an `image` that was letterboxed to the `input`. They come without names, the best first.
/// A box is left out if it overlaps a better one of its class by an IoU of over 0.65.
std::vector<Box> select_boxes(const Tensor& output, ImageSize image, ImageSize input,
                              BoxLimits limits);

}  // namespace convolt
