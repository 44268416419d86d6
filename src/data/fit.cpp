#include "data/fit.hpp"

#include "data/resize.hpp"
#include "formats/bytes.hpp"

namespace convolt {
namespace {

/// 0.299, 0.587 and 0.114, rounded as Pillow rounds them.
std::uint8_t luma(const std::uint8_t* rgb) {
  return (19595 * rgb[0] + 38470 * rgb[1] + 7471 * rgb[2] + 0x8000) >> 16;
}

void convert_channels(ImageView source, int channels, std::uint8_t* target) {
  const int step = source.size.channels;
  const std::uint8_t* const end = source.pixels + source.size.bytes();
  for (const std::uint8_t* pixel = source.pixels; pixel != end; pixel += step) {
    if (channels == 1) {
      *target++ = step >= 3 ? luma(pixel) : pixel[0];
    } else {
      for (int c = 0; c < 3; ++c) *target++ = pixel[step >= 3 ? c : 0];
    }
  }
}

void stretch(ImageView source, ImageSize size, std::uint8_t* target) {
  resize(source, Box::whole(source.size), size.width, size.height, target);
}

}  // namespace

ImageSize image_size_of(const Shape& input) {
  constexpr int most_channels = 1 << 12;
  if (input.size() != 3 || input[0] < 1 || input[0] > most_channels) {
    reject("images need a model whose input is channels x height x width, not {}",
           to_string(input));
  }
  return checked_size(input[2], input[1], static_cast<int>(input[0]));
}

Tensor make_image_batch(std::int64_t count, ImageSize size) {
  return Tensor({count, size.channels, size.height, size.width}, DType::u8, Layout::channels_last);
}

void fit_image(ImageView source, ImageSize size, std::uint8_t* target) {
  const int channels = source.size.channels;
  if (channels == size.channels) return stretch(source, size, target);
  if (channels > 4 || (size.channels != 1 && size.channels != 3)) {
    reject("the model takes {} channels, and an image of {} can't be converted to them",
           size.channels, channels);
  }
  // Whichever has fewer channels is the one resized.
  if (size.channels < channels) {
    Image converted({source.size.width, source.size.height, size.channels});
    convert_channels(source, size.channels, converted.row(0));
    stretch(converted.view(), size, target);
  } else {
    Image stretched({size.width, size.height, channels});
    stretch(source, size, stretched.row(0));
    convert_channels(stretched.view(), size.channels, target);
  }
}

}  // namespace convolt
