#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/folder.hpp"
#include "data/splits.hpp"

namespace convolt {

/// The image files of a data set with their classes' names, as folders or lists give them. Making
/// one decodes nothing.
struct Catalog {
  struct Entry {
    std::filesystem::path file;
    std::string class_name;  ///< UTF-8, with accents composed.
  };

  Splits<std::vector<Entry>> splits;  ///< Data that isn't split is all in `train`.
  bool numbered = false;              ///< Classes are sorted as numbers, not by name.
  std::vector<std::string> notes;
};

/// The folders in `root` that are splits. Nothing if its folders are classes.
std::optional<SplitPaths> find_split_folders(const Folder& root);

/// Lists `root`, which holds split folders or class folders.
Catalog catalog_folders(const Folder& root);

/// The files in `root` that are CSV lists by their extension.
Folder::Paths find_lists(const Folder& root);

/// Reads CSV lists. A missing image is an error unless `options` skip unreadable ones.
Catalog catalog_lists(const SplitPaths& lists, const DataOptions& options);

}  // namespace convolt
