#include "formats/image/encode.hpp"

#include <png.h>

#include "core/fail.hpp"

namespace convolt {

std::string encode_png(ImageView image) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.size.width),
                .height = static_cast<png_uint_32>(image.size.height),
                .format = image.size.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&png, bytes.data(), &size, 0, image.pixels, 0, nullptr) == 0) {
    fail(ErrorCode::internal, "libpng: {}", png.message);
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace convolt
