#pragma once

#include <optional>

#include "convolt/types.hpp"

namespace convolt {

/// The layout in which neighbours lie `strides` elements apart along each axis, if there is one.
/// Throws unless each axis has a stride.
std::optional<Layout> dense_layout(const Shape& shape, const Shape& strides);

}  // namespace convolt
