#include "formats/image/image.hpp"

#include "formats/bytes.hpp"
#include "formats/limits.hpp"

namespace convolt {

ImageSize checked_size(std::int64_t width, std::int64_t height, int channels) {
  if (width <= 0 || height <= 0) reject("the image claims a size of {}x{}", width, height);
  if (width > limits::image_side || height > limits::image_side ||
      width * height > limits::image_pixels) {
    reject("the image claims {}x{} pixels, and the limit is {} million, or {} a side", width,
           height, limits::image_pixels / 1'000'000, limits::image_side);
  }
  return {static_cast<int>(width), static_cast<int>(height), channels};
}

}  // namespace convolt
