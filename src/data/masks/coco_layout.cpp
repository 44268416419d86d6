#include <algorithm>

#include "data/coco_files.hpp"
#include "data/masks/mask_layout.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/image/decode.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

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

std::optional<Catalog> catalog_coco_masks(const Folder& root) {
  const Splits<CocoSplit> found = find_coco_files(root);
  Catalog catalog{.task = "segment"};
  std::vector<std::string> names{"background"};
  for (const DataSplit split : all_splits) {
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
