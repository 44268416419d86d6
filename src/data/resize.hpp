#pragma once

#include "convolt/preprocessing.hpp"
#include "formats/image/image.hpp"

namespace convolt {

/// A part of an image, measured in pixels from its top left corner.
struct SourceBox {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  static SourceBox whole(ImageSize size) {
    return {0, 0, static_cast<float>(size.width), static_cast<float>(size.height)};
  }

  bool operator==(const SourceBox&) const = default;
};

/// Stretches `box`, which must lie within `source`, to `width` × `height` pixels at `target`, for
/// any number of channels and at its own depth.
///
/// The filter widens as the image shrinks, with the arithmetic of Pillow's BILINEAR or
/// BICUBIC, so weights trained there see the pixels that they know. The bytes are the same, but
/// for rounding in images over 100 times as tall as wide, whose axes Pillow takes in the other
/// order.
void resize(ImageView source, SourceBox box, int width, int height, std::uint8_t* target,
            Interpolation interpolation = Interpolation::bilinear);

}  // namespace convolt
