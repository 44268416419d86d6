#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "formats/image/image.hpp"

namespace convolt {

/// What any of the Windows and OS/2 headers of a BMP file says.
struct BmpHeader {
  enum Encoding { rows, runs, jpeg, png };
  using Colour = std::array<std::uint8_t, 3>;

  ImageSize size;  ///< One channel if the palette is all grey.
  bool top_down = false;
  int bits = 0;  ///< Per pixel.
  Encoding encoding = rows;
  std::vector<Colour> palette;       ///< Red, green, blue; up to 8 bits.
  std::vector<std::uint32_t> masks;  ///< One for each channel; above 8 bits.
  std::string_view data;             ///< From the first pixel to the end of the file.

  /// Of a row that isn't compressed: the bytes that its pixels take, and those up to the next.
  std::int64_t row_bytes() const { return (std::int64_t{size.width} * bits + 7) / 8; }
  std::int64_t stride() const { return (row_bytes() + 3) / 4 * 4; }
};

/// If the encoding is `rows`, the data holds all of them.
BmpHeader parse_bmp_header(std::string_view bytes);

}  // namespace convolt
