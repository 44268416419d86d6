#include "formats/image/image.hpp"

#include <cstring>

#include "formats/bytes.hpp"
#include "formats/limits.hpp"

namespace convolt {

ImageSize checked_size(std::int64_t width, std::int64_t height, int channels, int sample_bytes) {
  if (width <= 0 || height <= 0) reject("the image claims a size of {}x{}", width, height);
  if (width > limits::image_side || height > limits::image_side ||
      width * height > limits::image_pixels) {
    reject("the image claims {}x{} pixels, and the limit is {} million, or {} a side", width,
           height, limits::image_pixels / 1'000'000, limits::image_side);
  }
  return {static_cast<int>(width), static_cast<int>(height), channels, sample_bytes};
}

Image cut(ImageView image, PixelRect region) {
  Image part({region.width, region.height, image.size.channels, image.size.sample_bytes});
  const std::int64_t stride = image.size.row_bytes();
  const std::uint8_t* row =
      image.pixels + region.top * stride + region.left * image.size.pixel_bytes();
  for (int y = 0; y < region.height; ++y, row += stride) {
    std::memcpy(part.row(y), row, part.size().row_bytes());
  }
  return part;
}

}  // namespace convolt
