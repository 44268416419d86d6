#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "convolt/dataset.hpp"
#include "data/folder.hpp"
#include "formats/split.hpp"

namespace convolt {

inline constexpr std::array all_splits{DataSplit::train, DataSplit::validation, DataSplit::test};

/// Fill what holds one of these by assignment. If braces leave out a nested aggregate and a later
/// initialiser throws, GCC 12 destroys that aggregate's members twice.
template <class Part>
struct Splits {
  Part train;
  Part validation;
  Part test;

  Part& operator[](DataSplit split) {
    return split == DataSplit::train ? train : split == DataSplit::test ? test : validation;
  }
  const Part& operator[](DataSplit split) const { return const_cast<Splits&>(*this)[split]; }
};

/// Where each split is kept; empty if it is missing.
using SplitPaths = Splits<std::filesystem::path>;

/// A name that says a split among other things, as "train2017", "seg_test" and "trainLabels" do.
struct SplitMention {
  DataSplit split;
  std::string rest;  ///< Its other words.

  /// Whether those say nothing that a class could be called by: a year, "set", "images".
  bool is_plain() const;
};

/// Nothing unless `name` mentions exactly one split.
std::optional<SplitMention> split_mentioned(std::string_view name);

/// The runs of letters and digits in a name, in lower case.
std::vector<std::string> words_of(std::string_view name);

/// Records `path` as a split's. Throws `ErrorCode::invalid_data` if there already is another.
void claim(std::filesystem::path& slot, const std::filesystem::path& path);

/// Adds the folders that are splits by more than their exact name, such as val2017 beside
/// train2017. A bullet_train beside a test_tube and a car is a class. `holds_data` says whether a
/// folder's contents are those of a split.
void add_mentioned_splits(const Folder::Paths& folders,
                          bool (*holds_data)(const std::filesystem::path&), SplitPaths& splits);

/// The folders in `parent` that are called as splits are, where none could be a class.
SplitPaths split_folders_in(const Folder& parent);

/// Says that the `paths` below `root`, which are `what`, were skipped, if there are any.
void note_skipped(std::string_view what, const Folder::Paths& paths, const Folder& root,
                  std::vector<std::string>& notes);

/// Says so if `parent` has folders of images besides the `splits`.
void note_other_folders(const Folder& parent, const SplitPaths& splits,
                        std::vector<std::string>& notes);

/// The text files that list each split's images: those in Pascal VOC's ImageSets/`purpose`, or else
/// those in `root`.
SplitPaths split_lists_in(const Folder& root, std::string_view purpose);

}  // namespace convolt
