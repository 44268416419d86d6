#pragma once

#include <map>
#include <set>

#include "data/folder.hpp"
#include "data/splits.hpp"

namespace convolt {

/// Finds the images of a list that gives less than their paths: ids without an extension, or names
/// without the folder that holds them.
class ImageIndex {
 public:
  /// Searches `folder`, which is that of the list for `split`. Where the folders of several splits
  /// use the same ids, only those of this one count.
  ImageIndex(const std::filesystem::path& folder, DataSplit split);

  /// The images whose path ends as `cell` does, with or without its extension.
  Folder::Paths find(std::string_view cell) const;

  /// The images whose id is `cell` with zeros before it, as 007.png is for 7.
  Folder::Paths find_padded(std::string_view cell) const;

 private:
  std::multimap<std::string, std::filesystem::path> by_stem_;
  std::set<std::size_t> padded_widths_;  ///< Of the stems that start with a zero.
};

}  // namespace convolt
