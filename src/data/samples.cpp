#include "data/samples.hpp"

#include <cstring>

#include "ops/input/pixels.hpp"

namespace convolt {
namespace {

template <class Action>
void with_depth(ImageSize size, const Action& action) {
  size.sample_bytes == 2 ? action(std::uint16_t{}) : action(std::uint8_t{});
}

template <class From, class To>
void convert(const From* at, ImageSize from, To* target, int channels) {
  const int step = from.channels;
  for (std::int64_t i = 0; i < from.pixels(); ++i, at += step) {
    if (channels < step) {
      *target++ = pixel::rescaled<To, From>(pixel::luma(at[0], at[1], at[2]));
      continue;
    }
    for (int c = 0; c < channels; ++c) *target++ = pixel::rescaled<To, From>(at[step > 1 ? c : 0]);
  }
}

template <class Sample>
void blend(const Sample* at, ImageSize from, ImageFit::Rgb background, Sample* target,
           int channels) {
  const int step = from.channels;
  for (std::int64_t i = 0; i < from.pixels(); ++i, at += step) {
    for (int c = 0; c < channels; ++c)
      *target++ = pixel::over<Sample>(at[step > 2 ? c : 0], at[step - 1], background[c]);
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
