#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace convolt {

/// Images are 8-bit, top row first, with a pixel's channels side by side and no padding.
struct ImageSize {
  int width = 0;
  int height = 0;
  int channels = 0;

  std::int64_t pixels() const { return std::int64_t{width} * height; }
  std::int64_t row_bytes() const { return std::int64_t{width} * channels; }
  std::int64_t bytes() const { return pixels() * channels; }

  bool operator==(const ImageSize&) const = default;
};

/// Throws `ErrorCode::invalid_data` if the image is empty or past the limits.
ImageSize checked_size(std::int64_t width, std::int64_t height, int channels);

struct ImageView {
  const std::uint8_t* pixels = nullptr;
  ImageSize size;
};

struct Image {
  /// A black image.
  explicit Image(ImageSize image_size) : size(image_size), pixels(size.bytes()) {}

  std::uint8_t* row(std::int64_t y) { return pixels.data() + y * size.row_bytes(); }
  ImageView view() const { return {pixels.data(), size}; }

  ImageSize size;
  std::vector<std::uint8_t> pixels;
};

/// A sample from 0 to `most` on the scale of 0 to 255, rounded to the nearest.
inline std::uint8_t scale_sample(std::uint64_t sample, std::uint64_t most) {
  return static_cast<std::uint8_t>((sample * 255 + most / 2) / most);
}

}  // namespace convolt
