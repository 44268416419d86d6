#pragma once

#include "data/catalog.hpp"

namespace convolt {

struct LabelledFiles {
  Folder::Paths files;
  std::vector<int> labels;
};

/// A `Dataset` whose images are still on disk: everything is settled but their pixels.
struct FileSet {
  Splits<LabelledFiles> splits;
  std::vector<std::string> classes;
  std::vector<std::string> notes;
};

/// Numbers the classes, and gives the splits their roles.
FileSet label_files(Catalog catalog, const DataOptions& options);

/// Decodes every image into one tensor, of which each split has some rows. If that would pass
/// the memory budget, it only checks the files, and the splits are streamed.
Dataset decode_set(FileSet set, const DataOptions& options);

}  // namespace convolt
