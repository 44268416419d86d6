#include "formats/image/exif.hpp"

#include <utility>

#include "formats/bytes.hpp"

namespace convolt {
namespace {

/// A TIFF header leads to a directory of 12-byte entries: tag, type, count, value.
std::optional<int> find_orientation(std::string_view tiff) {
  constexpr std::uint16_t orientation_tag = 0x0112;
  constexpr std::uint16_t long_type = 4;
  ByteReader reader(tiff, tiff.starts_with("MM") ? std::endian::big : std::endian::little);
  reader.take(2);
  if (reader.read<std::uint16_t>() != 42) return std::nullopt;
  reader.seek(reader.read<std::uint32_t>());
  for (int entries = reader.read<std::uint16_t>(); entries > 0; --entries) {
    if (reader.read<std::uint16_t>() != orientation_tag) {
      reader.take(10);
      continue;
    }
    const bool is_long = reader.read<std::uint16_t>() == long_type;
    reader.take(4);
    const std::uint32_t value =
        is_long ? reader.read<std::uint32_t>() : reader.read<std::uint16_t>();
    if (value >= 1 && value <= 8) return static_cast<int>(value);
    break;
  }
  return std::nullopt;
}

}  // namespace

std::optional<int> exif_orientation(std::string_view segment) {
  constexpr std::string_view signature("Exif\0\0", 6);
  if (!segment.starts_with(signature)) return std::nullopt;
  try {
    return find_orientation(segment.substr(signature.size()));
  } catch (const Error&) {
    return std::nullopt;
  }
}

Image upright(Image stored, int orientation) {
  if (orientation == 1) return stored;
  // The picture starts at one of the stored corners, and runs along rows (1 to 4) or columns.
  const bool by_columns = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const auto [width, height, channels] = stored.size();
  const std::uint8_t* corner =
      stored.row(from_bottom ? height - 1 : 0) + (from_right ? width - 1 : 0) * channels;
  std::int64_t x_step = from_right ? -channels : channels;
  std::int64_t y_step = from_bottom ? -stored.size().row_bytes() : stored.size().row_bytes();
  if (by_columns) std::swap(x_step, y_step);

  Image shown(by_columns ? ImageSize{height, width, channels} : stored.size());
  std::uint8_t* target = shown.row(0);
  for (std::int64_t y = 0; y < shown.size().height; ++y) {
    for (std::int64_t x = 0; x < shown.size().width; ++x) {
      const std::uint8_t* pixel = corner + (y * y_step + x * x_step);
      for (int c = 0; c < channels; ++c) *target++ = pixel[c];
    }
  }
  return shown;
}

}  // namespace convolt
