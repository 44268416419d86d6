#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace convolt {

/// The values of a mask as its file has them, top row first.
struct RawMask {
  enum class Kind {
    numbers,  ///< Grey levels, also if they are saved in three channels.
    palette,  ///< Indices.
    colours,  ///< 0xRRGGBB.
    lossy,    ///< 0 or 255, from a JPEG.
  };

  int width = 0;
  int height = 0;
  Kind kind = Kind::numbers;
  std::vector<std::uint32_t> values;
  std::vector<std::uint32_t> palette;

  /// A grey level stands for itself in all three colours.
  std::uint32_t colour_of(std::uint32_t value) const {
    if (kind == Kind::palette) return palette[value];
    return kind == Kind::colours ? value : (value > 255 ? value >> 8 : value) * 0x010101U;
  }
};

/// Reads an image of any format, and drops its alpha. Throws `ErrorCode::invalid_data` for what
/// `decode_image` refuses, and for a JPEG that has more than black and white.
RawMask decode_mask(std::string_view bytes);

}  // namespace convolt
