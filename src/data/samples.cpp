#include "data/samples.hpp"

#include <cstring>
#include <limits>

namespace convolt {
namespace {

template <class Sample>
constexpr std::uint32_t white = std::numeric_limits<Sample>::max();

template <class Action>
void with_depth(ImageSize size, const Action& action) {
  size.sample_bytes == 2 ? action(std::uint16_t{}) : action(std::uint8_t{});
}

template <class To, class From>
To rescaled(std::uint32_t sample) {
  if constexpr (std::is_same_v<To, From>) return static_cast<To>(sample);
  return static_cast<To>((sample * white<To> + white<From> / 2) / white<From>);
}

/// 0.299, 0.587 and 0.114, rounded as Pillow rounds them.
template <class Sample>
std::uint32_t luma(const Sample* rgb) {
  return (19595U * rgb[0] + 38470U * rgb[1] + 7471U * rgb[2] + 0x8000) >> 16;
}

template <class From, class To>
void convert(const From* pixel, ImageSize from, To* target, int channels) {
  const int step = from.channels;
  for (std::int64_t i = 0; i < from.pixels(); ++i, pixel += step) {
    if (channels < step) {
      *target++ = rescaled<To, From>(luma(pixel));
      continue;
    }
    for (int c = 0; c < channels; ++c) *target++ = rescaled<To, From>(pixel[step > 1 ? c : 0]);
  }
}

template <class Sample>
void blend(const Sample* pixel, ImageSize from, ImageFit::Rgb background, Sample* target,
           int channels) {
  const int step = from.channels;
  for (std::int64_t i = 0; i < from.pixels(); ++i, pixel += step) {
    const std::uint32_t alpha = pixel[step - 1];
    for (int c = 0; c < channels; ++c) {
      const std::uint32_t behind = rescaled<Sample, std::uint8_t>(background[c]);
      const std::uint32_t sum = pixel[step > 2 ? c : 0] * alpha + behind * (white<Sample> - alpha);
      *target++ = static_cast<Sample>((sum + white<Sample> / 2) / white<Sample>);
    }
  }
}

}  // namespace

void convert_samples(ImageView source, ImageSize size, std::uint8_t* target) {
  with_depth(source.size, [&]<class From>(From) {
    with_depth(size, [&]<class To>(To) {
      convert(reinterpret_cast<const From*>(source.pixels), source.size,
              reinterpret_cast<To*>(target), size.channels);
    });
  });
}

bool is_opaque(ImageView image) {
  const std::int64_t step = image.size.pixel_bytes();
  for (std::int64_t end = step; end <= image.size.bytes(); end += step) {
    if ((image.pixels[end - 1] & image.pixels[end - image.size.sample_bytes]) != 0xFF) return false;
  }
  return true;
}

bool is_grey(ImageView image) {
  const std::size_t sample = image.size.sample_bytes;
  for (std::int64_t at = 0; at < image.size.bytes(); at += image.size.pixel_bytes()) {
    if (std::memcmp(image.pixels + at, image.pixels + at + sample, 2 * sample) != 0) return false;
  }
  return true;
}

Image composite(ImageView source, ImageFit::Rgb background) {
  ImageSize size = source.size;
  const bool on_grey = background[0] == background[1] && background[0] == background[2];
  size.channels = size.channels == 2 && on_grey ? 1 : 3;
  Image result(size);
  with_depth(size, [&]<class Sample>(Sample) {
    blend(reinterpret_cast<const Sample*>(source.pixels), source.size, background,
          reinterpret_cast<Sample*>(result.row(0)), size.channels);
  });
  return result;
}

}  // namespace convolt
