#pragma once

#include "data/rows.hpp"

/// The two halves of `to_batch`.
namespace convolt {

/// Throws, naming the example, if a float32 batch holds NaN or an infinity.
void check_finite(const Tensor& batch);

/// `array` as a batch whose images, if it has any, still have their own size and channels.
/// Floats that are `pixels` get 8 bits if that loses nothing, and else 16.
Tensor to_own_size_batch(const Tensor& array, const Shape& input, FloatValues floats,
                         SourceUse use);

/// `floats`, or where that leaves it open, what the weights were trained on.
FloatValues float_values(FloatValues floats, const Provenance* provenance);

/// Whether `fit_batch` has anything to do for such a batch.
bool needs_fitting(const Tensor& batch, const Shape& input, ImageFit fit);

Tensor fit_batch(const Tensor& batch, const Shape& input, ImageFit fit);

}  // namespace convolt
