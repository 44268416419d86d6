#pragma once

#include "data/folder.hpp"
#include "data/splits.hpp"

namespace convolt {

/// A split's JSON file, and the folders in which its images may lie.
struct CocoSplit {
  std::filesystem::path file;
  Folder::Paths folders;
};

/// The files are in each split's folder, in annotations/, or in `root` itself.
Splits<CocoSplit> find_coco_files(const Folder& root);

/// The image that such a file calls `name`. Throws `ErrorCode::invalid_data` if it isn't there.
std::filesystem::path find_picture(std::string name, const Folder::Paths& folders);

}  // namespace convolt
