#pragma once

#include "data/catalog.hpp"

namespace convolt {

/// Lists the images and masks in `root`, if it has them in a layout that we know and `options`
/// allow the task "segment". Throws `ErrorCode::invalid_data` if they don't pair up.
std::optional<Catalog> catalog_masks(const Folder& root, const DataOptions& options);

/// The part of that for COCO's layouts.
std::optional<Catalog> catalog_coco_masks(const Folder& root);

/// Says what the task would have needed.
[[noreturn]] void reject_lack_of_masks();

}  // namespace convolt
