#include "formats/image/samples.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

namespace convolt {

void stretch_samples(Image& image, int bits) {
  if (bits == 8 * image.size().sample_bytes) return;
  const unsigned most = (1U << bits) - 1;
  with_samples(image, [&]<class Sample>(std::span<Sample> samples) {
    for (Sample& sample : samples) {
      sample = scale_sample<Sample>(std::min<unsigned>(sample, most), most);
    }
  });
}

void unpremultiply(Image& image) {
  const int channels = image.size().channels;
  with_samples(image, [&]<class Sample>(std::span<Sample> samples) {
    for (std::size_t i = 0; i < samples.size(); i += channels) {
      const Sample alpha = samples[i + channels - 1];
      if (alpha == 0) continue;
      for (Sample& sample : samples.subspan(i, channels - 1)) {
        sample = scale_sample<Sample>(std::min(sample, alpha), alpha);
      }
    }
  });
}

Image inverted_cmyk_to_rgb(Image cmyk) {
  const ImageSize size = cmyk.size();
  Image rgb({size.width, size.height, size.channels - 1, size.sample_bytes});
  with_samples(cmyk, [&]<class Sample>(std::span<Sample> inks) {
    constexpr std::uint32_t most = std::numeric_limits<Sample>::max();
    auto* target = reinterpret_cast<Sample*>(rgb.row(0));
    for (std::size_t i = 0; i < inks.size(); i += size.channels) {
      const std::uint32_t key = inks[i + 3];
      for (int c = 0; c < 3; ++c) *target++ = (inks[i + c] * key + most / 2) / most;
      if (size.channels == 5) *target++ = inks[i + 4];
    }
  });
  return rgb;
}

Image on_canvas(ImageView frame, int left, int top, int canvas_width, int canvas_height) {
  const ImageSize size = frame.size;
  Image canvas(checked_size(std::max(canvas_width, left + size.width),
                            std::max(canvas_height, top + size.height), size.channels,
                            size.sample_bytes));
  std::ranges::fill(canvas.pixels(), 0);
  for (int y = 0; y < size.height; ++y) {
    std::memcpy(canvas.row(top + y) + left * size.pixel_bytes(),
                frame.pixels + y * size.row_bytes(), size.row_bytes());
  }
  return canvas;
}

}  // namespace convolt
