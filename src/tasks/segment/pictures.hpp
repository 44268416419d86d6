#pragma once

#include "convolt/dataset.hpp"
#include "data/masks/mask.hpp"

/// Masks in colour. A class has the same colour everywhere: the one that it is named after, if it
/// is.
namespace convolt::html {

/// The size at which a page shows a mask.
Mask shrunk(const Mask& mask);

/// An example's image beside such masks of it.
std::string beside_masks(const Examples& examples, std::int64_t index,
                         const std::vector<Mask>& masks, const std::vector<std::string>& classes,
                         std::string_view text);

/// A patch of each class's colour.
std::vector<std::string> swatches(const std::vector<std::string>& classes);

/// All of those, with their names.
std::string mask_legend(const std::vector<std::string>& classes);

}  // namespace convolt::html
