#pragma once

#include "convolt/preprocessing.hpp"
#include "formats/image/image.hpp"

namespace convolt {

/// Copies an image to `target` in the channels and the depth of `size`. The channels stay as they
/// are, or change between grey and RGB.
void convert_samples(ImageView source, ImageSize size, std::uint8_t* target);

/// An image with alpha, laid over a colour. It stays grey if both are.
Image composite(ImageView source, ImageFit::Rgb background);

/// For an image with alpha: whether every pixel has all of it.
bool is_opaque(ImageView image);

/// For an image of three channels: whether they are the same.
bool is_grey(ImageView image);

}  // namespace convolt
