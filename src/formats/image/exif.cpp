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

std::optional<int> exif_orientation(std::string_view exif) {
  constexpr std::string_view signature("Exif\0\0", 6);
  if (exif.starts_with(signature)) exif.remove_prefix(signature.size());
  if (!exif.starts_with("II") && !exif.starts_with("MM")) return std::nullopt;
  try {
    return find_orientation(exif);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Image upright(Image stored, int orientation) {
  if (orientation < 2 || orientation > 8) return stored;
  // The picture starts at one of the stored corners, and runs along rows (1 to 4) or columns.
  const bool by_columns = orientation >= 5;
  const bool from_right = orientation == 2 || orientation == 3 || orientation >= 7;
  const bool from_bottom =
      orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  ImageSize size = stored.size();
  const std::int64_t pixel_bytes = size.pixel_bytes();
  const std::uint8_t* corner = stored.row(from_bottom ? size.height - 1 : 0) +
                               (from_right ? size.width - 1 : 0) * pixel_bytes;
  std::int64_t x_step = from_right ? -pixel_bytes : pixel_bytes;
  std::int64_t y_step = from_bottom ? -size.row_bytes() : size.row_bytes();
  if (by_columns) {
    std::swap(x_step, y_step);
    std::swap(size.width, size.height);
  }

  Image shown(size);
  std::uint8_t* target = shown.row(0);
  for (std::int64_t y = 0; y < size.height; ++y) {
    for (std::int64_t x = 0; x < size.width; ++x) {
      const std::uint8_t* pixel = corner + (y * y_step + x * x_step);
      for (int i = 0; i < pixel_bytes; ++i) *target++ = pixel[i];
    }
  }
  return shown;
}

}  // namespace convolt
