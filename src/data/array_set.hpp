#pragma once

#include <optional>

#include "data/class_names.hpp"
#include "data/folder.hpp"
#include "data/roles.hpp"

namespace convolt {

/// A data set whose splits are whole arrays with numbers for labels: npy, IDX or CIFAR binary.
struct ArraySet {
  /// Images have their own size. No label is negative. Examples with targets all have the label 0,
  /// so that they are split as one class would be.
  Splits<Examples> splits;
  SplitPaths label_files;
  std::vector<std::string> names;  ///< Of the classes, if the data has them.
  int class_count = 0;             ///< If the format tells.
  bool pixels_from_floats = false;
  std::vector<std::string> notes;
};

/// Each gives nothing if `root` has no files of its kind.
std::optional<ArraySet> read_array_files(const Folder& root, const DataOptions& options);
std::optional<ArraySet> read_cifar(const Folder& root, const DataOptions& options);

/// Whether a split has to be read. Scoring a model whose classes are known needs only one.
bool is_needed(DataSplit split, const SplitPaths& found, const DataOptions& options);

/// Settles the classes, checks the labels against them, gives the splits their roles, and converts
/// their images to the model's input.
LoadedData finish_set(ArraySet set, const DataOptions& options);

}  // namespace convolt
