#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/boxes/image_boxes.hpp"
#include "data/folder.hpp"
#include "data/masks/class_table.hpp"
#include "data/masks/mask.hpp"
#include "data/splits.hpp"

namespace convolt {

/// The image files of a data set with their classes' names, as folders or lists give them. Making
/// one decodes nothing.
struct Catalog {
  struct Entry {
    std::filesystem::path file;
    std::string class_name;     ///< UTF-8, with accents composed.
    std::vector<float> values;  ///< For each of the `columns`.
    std::vector<std::string> tags;
    MaskFile mask;
    ImageBoxes boxes;
  };

  Splits<std::vector<Entry>> splits;  ///< Data that isn't split is all in `train`.
  bool numbered = false;              ///< Lists have whole numbers for all labels.
  std::vector<std::string> names;     ///< For those numbers, from a classes.txt.
  std::vector<std::string> notes;
  std::string task;                  ///< As `Dataset::task`.
  std::vector<std::string> columns;  ///< The headings of a list's numbers.
  ClassTable mask_classes;
  BoxClasses box_classes;
};

/// Throws `ErrorCode::invalid_data` if two names look like one class in two spellings.
void refuse_near_twins(const std::vector<std::string>& classes);

/// The folders in `root` that are splits. Nothing if its folders are classes.
std::optional<SplitPaths> find_split_folders(const Folder& root, const DataOptions& options);

/// The one folder with images in `parent`, if the classes lie a level below it, as in
/// train/images/CLASS. A folder that is called as one of the `classes` is that class.
std::optional<Folder> level_below(const Folder& parent, const std::vector<std::string>& classes);

/// Whether a split's folder has its images in class folders.
bool has_class_folders(const std::filesystem::path& split);

/// Lists `root`, which holds split folders or class folders.
Catalog catalog_folders(const Folder& root, const DataOptions& options);

/// The files in `root` that are CSV lists by their extension.
Folder::Paths find_lists(const Folder& root);

/// Reads CSV lists. A missing image is an error unless `options` skip unreadable ones. A test list
/// without labels is left out.
Catalog catalog_lists(const SplitPaths& lists, const DataOptions& options);

}  // namespace convolt
