#include <algorithm>

#include "data/boxes/box_layout.hpp"
#include "data/coco_files.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

bool looks_like_coco(const std::filesystem::path& file) {
  const FileBytes bytes(file);
  return std::ranges::all_of(
      std::array{"\"annotations\"", "\"category_id\"", "\"file_name\""},
      [&](const char* key) { return bytes.view().find(key) != std::string::npos; });
}

/// Each category's place among the `classes`, which gain those that they lack.
std::vector<int> add_categories(const Coco& coco, BoxClasses& classes) {
  std::vector<int> places;
  for (const auto& [id, name] : coco.categories) {
    // Of the categories that share a name, all but the last get their ids after it.
    const auto has_name = [&](const Coco::Category& other) { return other.name == name; };
    const bool has_twin = &*std::find_if(coco.categories.rbegin(), coco.categories.rend(),
                                         has_name) != &coco.categories[places.size()];
    const std::string own = has_twin ? fmt::format("{} {}", name, id) : name;
    places.push_back(
        static_cast<int>(std::ranges::find(classes.names, own) - classes.names.begin()));
    if (places.back() == std::ssize(classes.names)) classes.names.push_back(own);
    // Splits may differ in their ids, and results are of the last.
    classes.ids.resize(classes.names.size());
    classes.ids[places.back()] = id;
  }
  return places;
}

std::vector<Catalog::Entry> coco_entries(const Coco& coco, const CocoSplit& where, bool is_meant,
                                         BoxClasses& classes) {
  const std::vector<int> labels = add_categories(coco, classes);
  std::vector<Catalog::Entry> entries;
  for (const Coco::Picture& picture : coco.pictures) {
    ImageBoxes found{ImageBoxes::Format::coco, where.file, picture.id, picture.width,
                     picture.height};
    for (const Coco::Object& object : picture.objects) {
      if (!is_meant && !object.outline.empty())
        reject("its objects have outlines too; add --task detect or --task segment");
      if (!object.box) reject("an object in '{}' has no 'bbox'", printable(picture.file));
      found.boxes.emplace_back(*object.box).label = labels[object.category];
    }
    Catalog::Entry& entry = entries.emplace_back();
    entry.file = find_picture(picture.file, where.folders);
    entry.boxes = std::move(found);
  }
  std::ranges::stable_sort(entries, {}, &Catalog::Entry::file);
  return entries;
}

}  // namespace

std::optional<Catalog> catalog_coco_boxes(const Folder& root, bool is_meant) {
  const Splits<CocoSplit> found = find_coco_files(root);
  Catalog catalog;
  for (const DataSplit split : all_splits) {
    const std::filesystem::path& file = found[split].file;
    if (file.empty() || (!is_meant && catalog.task.empty() && !looks_like_coco(file))) continue;
    catalog.task = "detect";
    catalog.splits[split] = parse_file(file, [&](std::string_view bytes) {
      return coco_entries(parse_coco(bytes), found[split], is_meant, catalog.box_classes);
    });
  }
  return catalog.task.empty() ? std::nullopt : std::optional(std::move(catalog));
}

}  // namespace convolt
