#pragma once

#include <span>

#include "data/catalog.hpp"

namespace convolt {

/// The label files with this ending that lie among those of the entries and hold boxes, but belong
/// to no image, listed or not.
std::vector<std::filesystem::path> stray_label_files(std::span<Catalog::Entry* const> entries,
                                                     const std::string& ending);

}  // namespace convolt
