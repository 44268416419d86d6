#include <algorithm>

#include "data/masks/mask_layout.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// COCO's own folder also has captions and key points.
Folder::Paths annotation_files(const fs::path& folder) {
  Folder::Paths files = Folder(folder).files;
  std::erase_if(files, [](const fs::path& file) {
    const std::string name = lower_case(file.filename().native());
    return !name.ends_with(".json") || name.starts_with("captions") ||
           name.starts_with("person_keypoints") || name.starts_with("image_info");
  });
  return files;
}

/// Each split's file, and the folders in which its images may lie.
struct CocoSplit {
  fs::path file;
  Folder::Paths folders;
};

Splits<CocoSplit> find_coco_files(const Folder& root) {
  Splits<CocoSplit> found;
  const fs::path images = folder_named(root, {"images"});
  Folder::Paths folders = root.folders;
  if (!images.empty()) std::ranges::copy(Folder(images).folders, std::back_inserter(folders));
  for (const fs::path& folder : folders) {
    const std::optional<SplitMention> mention = split_mentioned(folder.filename().native());
    if (!mention || !mention->is_plain()) continue;
    CocoSplit& split = found[mention->split];
    split.folders.insert(split.folders.end(), {folder, folder / "images", folder / "data"});
    for (const fs::path& file : annotation_files(folder)) claim(split.file, file);
  }
  const fs::path annotations = folder_named(root, {"annotations"});
  const Folder::Paths shared = annotation_files(annotations.empty() ? root.path : annotations);
  for (const fs::path& file : shared) {
    const std::optional<SplitMention> mention = split_mentioned(file.stem().native());
    if (mention) claim(found[mention->split].file, file);
    if (!mention && shared.size() == 1 && found.train.file.empty()) found.train.file = file;
  }
  for (const Split split : all_splits)
    found[split].folders.insert(found[split].folders.end(),
                                {root.path, images, root.path / "data"});
  return found;
}

fs::path find_picture(std::string name, const Folder::Paths& folders) {
  std::ranges::replace(name, '\\', '/');
  // A tool may have written a path of its own machine.
  for (const fs::path& path : {fs::path(name).relative_path(), fs::path(name).filename()}) {
    for (const fs::path& folder : folders) {
      if (std::error_code error; !folder.empty() && fs::is_regular_file(folder / path, error))
        return folder / path;
    }
  }
  reject("it lists the image '{}', which isn't there", printable(name));
}

/// Numbers the categories as the catalog does, which gains those that it lacks.
void add_coco(Coco coco, const CocoSplit& where, std::vector<Catalog::Entry>& entries,
              std::vector<std::string>& names) {
  std::vector<int> numbers;
  for (const Coco::Category& category : coco.categories) {
    const auto known = std::ranges::find(names, category.name);
    numbers.push_back(static_cast<int>(known - names.begin()) - 1);
    if (known == names.end()) names.push_back(category.name);
  }
  for (Coco::Picture& picture : coco.pictures) {
    const fs::path file = find_picture(picture.file, where.folders);
    for (Coco::Object& object : picture.objects) {
      object.category = numbers[object.category];
      if (object.outline.empty())
        reject("an object in '{}' has no 'segmentation', only a box", printable(picture.file));
    }
    if (picture.width <= 0 || picture.height <= 0) {
      const ImageSize size = parse_file(file, decode_image).size();
      picture.width = size.width;
      picture.height = size.height;
    }
    entries.push_back(
        {.file = file, .mask = {where.file, std::make_shared<Coco::Picture>(std::move(picture))}});
  }
  std::ranges::stable_sort(entries, {}, &Catalog::Entry::file);
}

}  // namespace

std::optional<Catalog> catalog_coco(const Folder& root) {
  const Splits<CocoSplit> found = find_coco_files(root);
  Catalog catalog{.task = "segment"};
  std::vector<std::string> names{"background"};
  for (const Split split : all_splits) {
    if (found[split].file.empty()) continue;
    parse_file(found[split].file, [&](std::string_view bytes) {
      add_coco(parse_coco(bytes), found[split], catalog.splits[split], names);
    });
    catalog.mask_classes = {found[split].file, names};
  }
  if (catalog.mask_classes.names.empty()) return std::nullopt;
  return catalog;
}

}  // namespace convolt
