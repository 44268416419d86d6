#pragma once

#include <string>

#include "formats/image/image.hpp"

namespace convolt {

/// The bytes of a PNG file. The image is grey or RGB.
std::string encode_png(ImageView image);

}  // namespace convolt
