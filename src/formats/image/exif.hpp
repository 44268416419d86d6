#pragma once

#include <optional>
#include <string_view>

#include "formats/image/image.hpp"

namespace convolt {

/// The orientation, 1 to 8, that the contents of a JPEG's APP1 segment give. Nothing if they give
/// none or are damaged: viewers then show the picture as it is stored, and so do we.
std::optional<int> exif_orientation(std::string_view segment);

/// `stored` as a viewer shows it.
Image upright(Image stored, int orientation);

}  // namespace convolt
