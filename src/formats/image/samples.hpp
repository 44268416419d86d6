#pragma once

#include <cstdint>
#include <span>

#include "formats/image/image.hpp"

// Steps that several decoders take, on images of either depth.
namespace convolt {

/// The `sample_bytes` that keep samples of so many bits.
constexpr int sample_bytes_for(int bits) { return bits > 8 ? 2 : 1; }

/// Calls `action` with all samples of `image`, as a span of `std::uint8_t` or `std::uint16_t`.
template <class Action>
void with_samples(Image& image, const Action& action) {
  const std::span<std::uint8_t> bytes = image.pixels();
  if (image.size().sample_bytes == 1) {
    action(bytes);
  } else {
    action(std::span(reinterpret_cast<std::uint16_t*>(bytes.data()), bytes.size() / 2));
  }
}

/// Stretches samples that use only their lowest `bits` over their whole scale.
void stretch_samples(Image& image, int bits);

/// Divides the other channels by the last.
void unpremultiply(Image& image);

/// RGB from CMYK in which 0 is full ink. A fifth channel is kept as alpha.
Image inverted_cmyk_to_rgb(Image cmyk);

/// `frame` with its corner at `left` and `top` of a transparent canvas, which grows to hold it.
/// The frame has alpha.
Image on_canvas(ImageView frame, int left, int top, int canvas_width, int canvas_height);

}  // namespace convolt
