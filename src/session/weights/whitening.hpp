#pragma once

#include "convolt/tensor.hpp"
#include "ops/nn/window.hpp"

namespace convolt {

inline constexpr int64_t max_whitened_patch = 256;

/// Filters whose outputs on `inputs` (float32, channels first) are uncorrelated and have a mean
/// square near 1: the eigenvectors of the patches' uncentred covariance, the largest first, each
/// over sqrt(its eigenvalue + 5e-4). If `shape` has twice as many filters, their negatives follow.
Tensor whitening_filters(const Tensor& inputs, const Window& window, const Shape& shape);

}  // namespace convolt
