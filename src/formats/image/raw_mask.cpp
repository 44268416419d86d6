#include "formats/image/raw_mask.hpp"

#include <algorithm>
#include <cstring>

#include "formats/bytes.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

template <class Sample>
void read_mask_values(ImageView image, RawMask& mask) {
  const int channels = image.size.channels;
  const auto sample = [&](std::int64_t pixel, int c) -> std::uint32_t {
    Sample value;
    std::memcpy(&value, image.pixels + (pixel * channels + c) * sizeof value, sizeof value);
    return value;
  };
  for (std::int64_t i = 0; channels > 2 && i < image.size.pixels(); ++i) {
    if (sample(i, 0) == sample(i, 1) && sample(i, 0) == sample(i, 2)) continue;
    mask.kind = RawMask::Kind::colours;
    break;
  }
  constexpr int drop = 8 * (sizeof(Sample) - 1);
  for (std::int64_t i = 0; i < image.size.pixels(); ++i) {
    mask.values[i] =
        mask.kind != RawMask::Kind::colours
            ? sample(i, 0)
            : sample(i, 0) >> drop << 16 | sample(i, 1) >> drop << 8 | sample(i, 2) >> drop;
  }
}

/// Compression leaves pixels between black and white along edges, but no flat areas of them.
void threshold_mask(RawMask& mask) {
  const auto is_between = [&](std::int64_t i) {
    const std::uint32_t colour = mask.colour_of(mask.values[i]);
    const auto [least, most] = std::minmax({colour >> 16, colour >> 8 & 255, colour & 255});
    return most >= 48 && least < 208;
  };
  constexpr std::int64_t reach = 3;
  const std::int64_t down = reach * mask.width;
  std::int64_t flat = 0;
  for (std::int64_t i = down; i + down < std::ssize(mask.values); ++i) {
    flat += is_between(i) && is_between(i - reach) && is_between(i + reach) &&
            is_between(i - down) && is_between(i + down);
  }
  if (flat > 8 + std::ssize(mask.values) / 2000) {
    reject(
        "this mask is a JPEG with more than black and white, and JPEG changes values; save masks "
        "as PNG");
  }
  for (std::uint32_t& value : mask.values)
    value = (mask.colour_of(value) >> 8 & 255) < 128 ? 0 : 255;
  mask.kind = RawMask::Kind::lossy;
}

}  // namespace

RawMask decode_mask(std::string_view bytes) {
  RawMask mask;
  const Image image =
      is_format(bytes, "PNG") ? decode_png_numbers(bytes, mask.palette) : decode_image(bytes);
  mask.width = image.size().width;
  mask.height = image.size().height;
  if (!mask.palette.empty()) mask.kind = RawMask::Kind::palette;
  mask.values.resize(image.size().pixels());
  image.size().sample_bytes == 1 ? read_mask_values<std::uint8_t>(image.view(), mask)
                                 : read_mask_values<std::uint16_t>(image.view(), mask);
  if (is_format(bytes, "JPEG")) threshold_mask(mask);
  return mask;
}

}  // namespace convolt
