#pragma once

#include "data/catalog.hpp"
#include "data/roles.hpp"

namespace convolt {

struct LabelledFiles {
  Folder::Paths files;
  std::vector<int> labels;  ///< All 0 beside other answers.
  Tensor targets;
  std::vector<MaskFile> masks;
  std::vector<ImageBoxes> boxes;
};

/// A data set whose images are still on disk.
struct FileSet {
  Splits<LabelledFiles> splits;
  std::vector<std::string> classes;
  SplitKeys split_keys;  ///< For `hold_out`, if there is only a training split.
  std::vector<std::string> notes;
  std::string task;
  ClassTable mask_classes;
  std::vector<std::int64_t> category_ids;  ///< As `Originals` has them.
};

/// Numbers the classes, and drops the splits that won't be needed.
FileSet label_files(Catalog catalog, const DataOptions& options);

/// The part of that for a catalog whose task is "multilabel" or "regress".
void take_targets(Catalog& catalog, const DataOptions& options, FileSet& set);

/// Decodes every image into one tensor, of which each split has some rows, and gives the splits
/// their roles. If the pixels would pass the memory budget, they aren't kept, but streamed.
LoadedData decode_set(FileSet set, const DataOptions& options);

}  // namespace convolt
