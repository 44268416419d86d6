#include "formats/image/encode.hpp"

#include <png.h>

#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <new>
// It needs <cstdio> first.
#include <jpeglib.h>

#include "formats/bytes.hpp"

namespace convolt {
namespace {

struct JpegEncoder {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  std::jmp_buf on_error{};
  unsigned char* bytes = nullptr;
  unsigned long size = 0;

  ~JpegEncoder() {
    jpeg_destroy_compress(&jpeg);
    std::free(bytes);
  }

  /// libjpeg reports errors by longjmp, so nothing here may have a destructor.
  bool encode(ImageView image) {
    jpeg.err = jpeg_std_error(&errors);
    jpeg.client_data = this;
    errors.error_exit = [](j_common_ptr failed) {
      std::longjmp(static_cast<JpegEncoder*>(failed->client_data)->on_error, 1);
    };
    if (setjmp(on_error) != 0) return false;
    jpeg_create_compress(&jpeg);
    jpeg_mem_dest(&jpeg, &bytes, &size);
    jpeg.image_width = image.size.width;
    jpeg.image_height = image.size.height;
    jpeg.input_components = 3;
    jpeg.in_color_space = JCS_RGB;
    jpeg_set_defaults(&jpeg);
    jpeg_set_quality(&jpeg, 90, TRUE);
    jpeg_start_compress(&jpeg, TRUE);
    while (jpeg.next_scanline < jpeg.image_height) {
      auto* row = const_cast<JSAMPLE*>(image.pixels + jpeg.next_scanline * image.size.row_bytes());
      jpeg_write_scanlines(&jpeg, &row, 1);
    }
    jpeg_finish_compress(&jpeg);
    return true;
  }
};

}  // namespace

std::string encode_png(ImageView image, std::span<const std::uint8_t> palette) {
  png_image png{.version = PNG_IMAGE_VERSION,
                .width = static_cast<png_uint_32>(image.size.width),
                .height = static_cast<png_uint_32>(image.size.height),
                .format = image.size.channels == 3 ? PNG_FORMAT_RGB : PNG_FORMAT_GRAY,
                .colormap_entries = static_cast<png_uint_32>(palette.size() / 3)};
  if (!palette.empty()) png.format = PNG_FORMAT_RGB_COLORMAP;
  if (image.size.sample_bytes == 2) png.format = PNG_FORMAT_LINEAR_Y;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(png);
  const auto bytes = std::make_unique_for_overwrite<char[]>(size);
  if (png_image_write_to_memory(&png, bytes.get(), &size, 0, image.pixels, 0, palette.data()) == 0)
    fail(ErrorCode::internal, "libpng: {}", png.message);
  return {bytes.get(), size};
}

std::string encode_jpeg(ImageView image) {
  if (std::max(image.size.width, image.size.height) > JPEG_MAX_DIMENSION)
    reject("a JPEG can't have {}x{} pixels", image.size.width, image.size.height);
  JpegEncoder encoder;
  if (!encoder.encode(image)) throw std::bad_alloc();
  return {reinterpret_cast<const char*>(encoder.bytes), encoder.size};
}

}  // namespace convolt
