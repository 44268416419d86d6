#include "data/fit.hpp"

#include <algorithm>
#include <cmath>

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

/// The part of an image that is left by torchvision's Resize and then CenterCrop, rounded as there.
Box centre_box(ImageSize source, ImageSize size, double crop) {
  if (!(crop >= 0.01 && crop <= 1)) {
    fail(ErrorCode::invalid_argument, "the crop is {}; expected 0.01 to 1, or 0 for none", crop);
  }
  const auto uncropped = [&](int side) { return static_cast<std::int64_t>(side / crop + 1e-9); };
  std::int64_t width = uncropped(size.width);
  std::int64_t height = uncropped(size.height);
  if (width * source.height >= height * source.width) {
    height = width * source.height / source.width;
  } else {
    width = height * source.width / source.height;
  }
  const auto span = [](double resized, int kept, int original) {
    const double start = std::nearbyint((resized - kept) / 2);
    const auto from = static_cast<float>(start * original / resized);
    const auto to = static_cast<float>((start + kept) * original / resized);
    return std::pair(from, std::max(to, std::nextafter(from, INFINITY)));
  };
  const auto [left, right] = span(width, size.width, source.width);
  const auto [top, bottom] = span(height, size.height, source.height);
  return {left, top, right, bottom};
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

void fit_image(ImageView source, ImageSize size, double crop, std::uint8_t* target) {
  const Box box = crop == 0 ? Box::whole(source.size) : centre_box(source.size, size, crop);
  const auto stretch = [&](ImageView from, std::uint8_t* to) {
    resize(from, box, size.width, size.height, to);
  };
  const int channels = source.size.channels;
  if (channels == size.channels) return stretch(source, target);
  if (channels > 4 || (size.channels != 1 && size.channels != 3)) {
    reject("the model takes {} channels, and an image of {} can't be converted to them",
           size.channels, channels);
  }
  // Whichever has fewer channels is the one resized.
  if (size.channels < channels) {
    Image converted({source.size.width, source.size.height, size.channels});
    convert_channels(source, size.channels, converted.row(0));
    stretch(converted.view(), target);
  } else {
    Image stretched({size.width, size.height, channels});
    stretch(source, stretched.row(0));
    convert_channels(stretched.view(), size.channels, target);
  }
}

}  // namespace convolt
