#pragma once

#include <optional>
#include <string_view>

#include "formats/image/image.hpp"

namespace convolt {

/// The orientation, 1 to 8, that EXIF data gives, with or without the signature that it has in a
/// JPEG. Nothing if it gives none or is damaged: viewers then show the picture as it is stored, and
/// so do we.
std::optional<int> exif_orientation(std::string_view exif);

/// `stored` as a viewer shows it, which ignores an orientation outside 1 to 8.
Image upright(Image stored, int orientation);

}  // namespace convolt
