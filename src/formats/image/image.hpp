#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>

namespace convolt {

/// Images lie top row first, with a pixel's channels side by side and no padding.
struct ImageSize {
  int width = 0;
  int height = 0;
  /// Of a decoded file: grey, grey and alpha, RGB, or RGB and alpha. Alpha isn't premultiplied.
  int channels = 0;
  /// 1 for samples from 0 to 255, or 2 for samples from 0 to 65,535 in the host's byte order.
  int sample_bytes = 1;

  std::int64_t pixels() const { return std::int64_t{width} * height; }
  std::int64_t pixel_bytes() const { return std::int64_t{channels} * sample_bytes; }
  std::int64_t row_bytes() const { return width * pixel_bytes(); }
  std::int64_t bytes() const { return pixels() * pixel_bytes(); }

  bool operator==(const ImageSize&) const = default;
};

/// Throws `ErrorCode::invalid_data` if the image is empty or past the limits.
ImageSize checked_size(std::int64_t width, std::int64_t height, int channels, int sample_bytes = 1);

/// Whole pixels of an image.
struct PixelRect {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  bool operator==(const PixelRect&) const = default;
};

struct ImageView {
  const std::uint8_t* pixels = nullptr;
  ImageSize size;
};

class Image {
 public:
  /// The pixels are left unset, so a file that breaks off costs only the memory that it filled.
  explicit Image(ImageSize size)
      : size_(size), pixels_(std::make_unique_for_overwrite<std::uint8_t[]>(size.bytes())) {}

  ImageSize size() const { return size_; }
  std::span<std::uint8_t> pixels() { return {row(0), row(size_.height)}; }
  std::uint8_t* row(std::int64_t y) { return pixels_.get() + y * size_.row_bytes(); }
  ImageView view() const { return {pixels_.get(), size_}; }

 private:
  ImageSize size_;
  std::unique_ptr<std::uint8_t[]> pixels_;
};

/// A copy of `region`, which must lie within `image`.
Image cut(ImageView image, PixelRect region);

/// A sample from 0 to `most` on the whole scale of `Sample`, rounded to the nearest.
template <class Sample = std::uint8_t>
Sample scale_sample(std::uint64_t sample, std::uint64_t most) {
  return static_cast<Sample>((sample * std::numeric_limits<Sample>::max() + most / 2) / most);
}

}  // namespace convolt
