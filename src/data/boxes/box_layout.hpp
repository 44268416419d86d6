#pragma once

#include "data/catalog.hpp"

namespace convolt {

/// Lists the images in `root` with their boxes, if it has them in a layout that we know and
/// `options` allow the task "detect". `description` is a data.yaml that the user has named.
std::optional<Catalog> catalog_boxes(const Folder& root, const DataOptions& options,
                                     std::filesystem::path description = {});

/// The part of that for COCO's layouts. Unless the task `is_meant`, a JSON file may be about
/// anything else, and objects with outlines are refused as they could be meant for masks.
std::optional<Catalog> catalog_coco_boxes(const Folder& root, bool is_meant);

/// Whether `root` has Pascal VOC's folder of XML files.
bool has_voc_boxes(const Folder& root);

/// Says what the task would have needed.
[[noreturn]] void reject_lack_of_boxes();

}  // namespace convolt
