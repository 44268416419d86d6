#pragma once

#include "data/splits.hpp"
#include "formats/box_labels.hpp"

namespace convolt {

/// The sorted images of each split of a set that has a label file for each image. The splits are
/// those of a data.yaml, or of lists, or of folders. Otherwise all images are for training.
Splits<Folder::Paths> split_images(const Folder& root, const YoloSet& description,
                                   std::vector<std::string>& notes);

}  // namespace convolt
