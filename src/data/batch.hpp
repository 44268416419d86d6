#pragma once

#include "convolt/tensor.hpp"

/// The two halves of `to_batch`.
namespace convolt {

/// Throws, naming the example, if a float32 batch holds NaN or an infinity.
void check_finite(const Tensor& batch);

/// `array` as a batch whose images, if it has any, still have their own size and channels.
Tensor to_own_size_batch(const Tensor& array, const Shape& input);

/// Whether `fit_batch` has anything to do for such a batch.
bool needs_fitting(const Tensor& batch, const Shape& input, double crop);

Tensor fit_batch(const Tensor& batch, const Shape& input, double crop);

}  // namespace convolt
