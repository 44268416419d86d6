#include "data/masks/mask_layout.hpp"

#include <algorithm>
#include <map>

#include "core/text.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/csv.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// Files by their paths from a folder, without the extension.
using Stems = std::map<std::string, Folder::Paths>;

/// A folder of images, and one of their masks.
struct FolderPair {
  fs::path images;
  fs::path masks;

  static std::optional<FolderPair> in(const Folder& parent) {
    FolderPair pair{parent.folder_named({"images", "image", "imgs", "img", "jpegimages"}),
                    parent.folder_named({"masks", "mask", "segmentationclass", "labels", "label",
                                         "annotations", "gt"})};
    if (pair.images.empty() || pair.masks.empty() || search(pair.masks, {}, 1).images.empty())
      return std::nullopt;
    return pair;
  }
};

Stems stems_in(const fs::path& folder) {
  Fences fences;
  fences.add(folder);
  Stems stems;
  for (const fs::path& file : search(folder, fences).images)
    stems[composed(file.lexically_relative(folder).replace_extension().native())].push_back(file);
  return stems;
}

/// The image that a mask belongs to: that of its stem, also with the image's extension still on it,
/// or with a last word such as "_mask".
Stems::const_iterator image_for(const std::string& mask, const Stems& images) {
  auto image = images.find(mask);
  for (std::size_t end = mask.size(); image == images.end() && end > 0;) {
    end = mask.find_last_of("_-. /", end - 1);
    if (end == std::string::npos || mask[end] == '/') break;
    // A number at the end tells the files apart.
    if (mask.find_first_not_of("0123456789_-. ", end) == std::string::npos) break;
    image = images.find(mask.substr(0, end));
  }
  return image;
}

const fs::path& only_file(const Folder::Paths& files, const char* what) {
  if (files.size() > 1) {
    reject("{} and {} are {}; keep one of them", printable(files[0].native()),
           printable(files[1].native()), what);
  }
  return files[0];
}

class MaskPairs {
 public:
  explicit MaskPairs(const FolderPair& folders) : images_(stems_in(folders.images)) {
    for (const auto& [stem, files] : stems_in(folders.masks)) {
      const auto image = image_for(stem, images_);
      Folder::Paths& place = image == images_.end() ? strays_ : masks_[image->first];
      place.insert(place.end(), files.begin(), files.end());
    }
  }

  bool has_pairs() const { return !masks_.empty(); }

  std::vector<Catalog::Entry> all() const {
    std::vector<std::string> lonely;
    std::vector<std::string> strays;
    for (const auto& [stem, files] : images_) {
      if (!masks_.contains(stem)) lonely.push_back(printable(files[0].native()));
    }
    for (const fs::path& file : strays_) strays.push_back(printable(file.native()));
    if (!lonely.empty() || !strays.empty()) {
      reject("images and masks must have the same names, but for their extensions{}{}",
             lonely.empty() ? "" : "\n  no mask for " + list_names(lonely, 5),
             strays.empty() ? "" : "\n  no image for " + list_names(strays, 5));
    }
    std::vector<Catalog::Entry> entries;
    for (const auto& [stem, files] : images_) entries.push_back(entry(stem));
    return entries;
  }

  /// Those whose stems a file lists, one on each line.
  std::vector<Catalog::Entry> listed(std::string_view bytes) const {
    std::vector<Catalog::Entry> entries;
    const std::string text = decode_text(bytes);
    CsvReader reader(text, '\t');
    while (const std::optional<CsvRow> row = reader.next()) {
      std::string stem = composed(row->cell(0));
      if (!images_.contains(stem)) stem = fs::path(stem).stem();
      if (!masks_.contains(stem)) {
        reject("line {} names '{}', which has no {}", row->line, printable(row->cell(0)),
               images_.contains(stem) ? "mask" : "image");
      }
      entries.push_back(entry(stem));
    }
    return entries;
  }

 private:
  Catalog::Entry entry(const std::string& stem) const {
    return {.file = only_file(images_.at(stem), "images of one name"),
            .mask = {only_file(masks_.at(stem), "masks of one image")}};
  }

  Stems images_;
  Stems masks_;  ///< By their images' stems.
  Folder::Paths strays_;
};

/// False if no file pairs up, and nothing says that they should.
bool add_pairs(const FolderPair& folders, DataSplit split, bool is_meant, Catalog& catalog) {
  const MaskPairs pairs(folders);
  if (!is_meant && !pairs.has_pairs()) return false;
  catalog.splits[split] = pairs.all();
  return true;
}

/// The two folders lie in `root`. Lists or folders in them may name the splits.
bool add_above_splits(const Folder& root, const FolderPair& folders, bool is_meant,
                      Catalog& catalog) {
  const SplitPaths images = split_folders_in(Folder(folders.images));
  const SplitPaths masks = split_folders_in(Folder(folders.masks));
  const SplitPaths lists = split_lists_in(root, "segmentation");
  const bool has_folders = !images.train.empty() && !masks.train.empty();
  if (!has_folders && lists.train.empty() && lists.validation.empty() && lists.test.empty())
    return add_pairs(folders, DataSplit::train, is_meant, catalog);
  std::optional<MaskPairs> all;
  if (!has_folders && !all.emplace(folders).has_pairs() && !is_meant) return false;
  for (const DataSplit split : all_splits) {
    if (all && !lists[split].empty()) {
      catalog.splits[split] =
          parse_file(lists[split], [&](std::string_view bytes) { return all->listed(bytes); });
    } else if (!all && !images[split].empty() && masks[split].empty()) {
      if (split != DataSplit::test)
        reject_path(images[split], "no folder has the masks of these images");
      catalog.notes.push_back(printable(images[split].native()) +
                              " has no masks, so it isn't used");
    } else if (!all && !images[split].empty()) {
      if (!add_pairs({images[split], masks[split]}, split, is_meant, catalog)) return false;
      is_meant = true;
    }
  }
  if (has_folders) note_other_folders(Folder(folders.images), images, catalog.notes);
  return true;
}

/// Each split's folder has the two. A competition's test split has no masks.
bool add_below_splits(const Folder& root, bool is_meant, Catalog& catalog) {
  const SplitPaths splits = split_folders_in(root);
  bool has_any = false;
  for (const DataSplit split : all_splits) {
    if (splits[split].empty()) continue;
    const std::optional<FolderPair> folders = FolderPair::in(Folder(splits[split]));
    if (!folders && !has_any) return false;
    if (!folders && split != DataSplit::test)
      reject_path(splits[split], "it has no folder of masks");
    if (!folders) {
      catalog.notes.push_back(printable(splits[split].native()) +
                              " has no masks, so it isn't used");
    } else if (!add_pairs(*folders, split, is_meant || has_any, catalog)) {
      return false;
    }
    has_any = true;
    if (catalog.mask_classes.names.empty())
      catalog.mask_classes = find_class_table(Folder(splits[split]));
  }
  if (has_any) note_other_folders(root, splits, catalog.notes);
  return has_any;
}

}  // namespace

std::optional<Catalog> catalog_masks(const Folder& root, const DataOptions& options) {
  const bool is_meant = options.task == "segment";
  if (!is_meant && !options.task.empty()) return std::nullopt;
  Catalog catalog{.task = "segment"};
  const std::optional<FolderPair> folders = FolderPair::in(root);
  if (!(folders ? add_above_splits(root, *folders, is_meant, catalog)
                : add_below_splits(root, is_meant, catalog)))
    return is_meant ? catalog_coco_masks(root) : std::nullopt;
  if (ClassTable table = find_class_table(root); !table.names.empty())
    catalog.mask_classes = std::move(table);
  // A split's own folder may be given in the place of the whole set.
  const fs::path whole = fs::absolute(root.path / "").lexically_normal().parent_path();
  if (catalog.mask_classes.names.empty() && split_named(whole.filename().native()))
    catalog.mask_classes = find_class_table(Folder(whole.parent_path()));
  return catalog;
}

void reject_lack_of_masks() {
  reject(
      "found no masks, which the task segment needs; expected the folders images/ and masks/ with "
      "files of the same names, the layout of Pascal VOC or COCO, or train_x.npy and train_y.npy");
}

}  // namespace convolt
