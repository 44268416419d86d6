#pragma once

#include <span>
#include <string>

#include "formats/image/image.hpp"

namespace convolt {

/// The bytes of a PNG file. The image is RGB of 8 bits, or grey. With a `palette` of 256 times red,
/// green and blue, its grey values are indices.
std::string encode_png(ImageView image, std::span<const std::uint8_t> palette = {});

/// The bytes of a JPEG file. The image is RGB of 8 bits. Throws `ErrorCode::invalid_data` if it is
/// too large for the format.
std::string encode_jpeg(ImageView image);

}  // namespace convolt
