#pragma once

#include "data/file_set.hpp"
#include "data/originals.hpp"

namespace convolt {

/// The part of `label_files` for a catalog whose task is "detect".
void take_boxes(Catalog& catalog, const DataOptions& options, FileSet& set);

/// Brings each image's boxes into its pixels, and returns the number of those that have no area,
/// which it drops. Throws `ErrorCode::invalid_data` if their file states another size.
std::int64_t settle_boxes(std::vector<ImageBoxes>& boxes, const Originals& images);

/// The `targets` for examples whose originals have boxes.
Tensor box_targets(const Examples& examples);

}  // namespace convolt
