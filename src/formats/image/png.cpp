#include <png.h>

#include <array>
#include <cstdio>
#include <cstring>
#include <new>

#include "formats/bytes.hpp"
#include "formats/gzip.hpp"
#include "formats/image/decode.hpp"
#include "formats/image/exif.hpp"
#include "formats/image/samples.hpp"

namespace convolt {
namespace {

class PngDecoder {
 public:
  explicit PngDecoder(std::string_view bytes)
      : rest_(bytes),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, on_error, on_warning)),
        info_(png_create_info_struct(png_)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }

  /// With `palette`, an image that has one gives its indices and fills it in, and one of fewer than
  /// 8 grey bits keeps its numbers.
  Image decode(std::vector<std::uint32_t>* palette = nullptr) {
    if (info_ == nullptr) throw std::bad_alloc();
    guarded([&] { read_header(); });
    ImageSize size = checked_header();
    const bool has_palette = png_get_color_type(png_, info_) == PNG_COLOR_TYPE_PALETTE;
    const int depth = png_get_bit_depth(png_, info_);
    const bool keeps_numbers = palette != nullptr && (has_palette || depth == 2 || depth == 4);
    if (keeps_numbers) size.channels = 1;
    if (keeps_numbers && has_palette) read_palette(*palette);
    Image image(size);
    guarded([&] { read_pixels(image, keeps_numbers); });
    return image;
  }

 private:
  /// libpng reports errors by longjmp, so `calls` must hold nothing that has a destructor.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) {
      if (std::string_view(message_.data()).ends_with(" memory")) throw std::bad_alloc();
      reject("the PNG is damaged: {}", message_.data());
    }
    calls();
  }

  static void on_error(png_structp png, const char* message) {
    auto& self = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    std::snprintf(self.message_.data(), self.message_.size(), "%s", message);
    png_longjmp(png, 1);
  }

  static void on_warning(png_structp, const char*) {}

  static void on_read(png_structp png, png_bytep target, std::size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "it is cut short");
    std::memcpy(target, rest.data(), count);
    rest.remove_prefix(count);
  }

  void read_header() {
    png_set_read_fn(png_, this, on_read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // Ours have better messages.
    // A count of -1 skips every chunk that the pixels don't need, compressed text and all.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_read_info(png_, info_);
  }

  ImageSize checked_header() const {
    const int type = png_get_color_type(png_, info_);
    const bool colour = (type & PNG_COLOR_MASK_COLOR) != 0;
    const bool alpha =
        (type & PNG_COLOR_MASK_ALPHA) != 0 || png_get_valid(png_, info_, PNG_INFO_tRNS) != 0;
    const int depth = png_get_bit_depth(png_, info_);
    const ImageSize size =
        checked_size(png_get_image_width(png_, info_), png_get_image_height(png_, info_),
                     (colour ? 3 : 1) + alpha, sample_bytes_for(depth));
    const int bits = depth * png_get_channels(png_, info_);
    if (size.pixels() * bits / 8 > best_deflate_ratio * std::ssize(rest_)) {
      reject("the PNG is cut short: {} bytes can't hold {}x{} pixels", rest_.size(), size.width,
             size.height);
    }
    return size;
  }

  void read_palette(std::vector<std::uint32_t>& palette) const {
    png_colorp colours = nullptr;
    int count = 0;
    png_get_PLTE(png_, info_, &colours, &count);
    palette.resize(256);
    for (int i = 0; i < count; ++i)
      palette[i] = colours[i].red << 16 | colours[i].green << 8 | colours[i].blue;
  }

  void read_pixels(Image& image, bool keeps_numbers) {
    keeps_numbers ? png_set_packing(png_) : png_set_expand(png_);
    png_set_swap(png_);  // To the host's byte order.
    const int passes = png_set_interlace_handling(png_);
    png_read_update_info(png_, info_);
    if (png_get_rowbytes(png_, info_) != static_cast<std::size_t>(image.size().row_bytes())) {
      png_error(png_, "its rows don't convert to 8 or 16 bits");
    }
    for (int pass = 0; pass < passes; ++pass) {
      for (int y = 0; y < image.size().height; ++y) png_read_row(png_, image.row(y), nullptr);
    }
  }

  std::array<char, 200> message_{};
  std::string_view rest_;
  png_structp png_;
  png_infop info_;
};

/// The eXIf chunk may follow the pixels, where libpng finds it only if the file ends as it should.
int orientation_of(std::string_view bytes) {
  constexpr std::size_t signature_bytes = 8;
  constexpr std::size_t frame_bytes = 12;  // A chunk is a length, a type, its data and a checksum.
  for (std::size_t at = signature_bytes; at + frame_bytes <= bytes.size();) {
    const std::size_t length = number_from(bytes.substr(at, 4), std::endian::big);
    const std::string_view type = bytes.substr(at + 4, 4);
    if (type == "eXIf") return exif_orientation(bytes.substr(at + 8, length)).value_or(1);
    if (type == "IEND") break;
    at += frame_bytes + length;
  }
  return 1;
}

}  // namespace

Image decode_png(std::string_view bytes) {
  return upright(PngDecoder(bytes).decode(), orientation_of(bytes));
}

Image decode_png_numbers(std::string_view bytes, std::vector<std::uint32_t>& palette) {
  return upright(PngDecoder(bytes).decode(&palette), orientation_of(bytes));
}

}  // namespace convolt
