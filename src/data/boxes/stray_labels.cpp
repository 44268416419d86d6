#include "data/boxes/stray_labels.hpp"

#include <set>

#include "data/folder.hpp"
#include "formats/box_labels.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// Others are lists of images, class names or notes.
bool holds_boxes(const fs::path& file, const std::string& ending) try {
  return ending == ".xml" ? !parse_file(file, parse_voc).boxes.empty()
                          : !parse_file(file, parse_yolo_poses).empty();
} catch (const Error&) {
  return false;
}

}  // namespace

std::vector<fs::path> stray_label_files(std::span<Catalog::Entry* const> entries,
                                        const std::string& ending) {
  std::set<fs::path> image_folders;
  std::set<fs::path> label_folders;
  std::set<fs::path> read;
  for (const Catalog::Entry* entry : entries) {
    image_folders.insert(fs::absolute(entry->file).parent_path());
    if (entry->boxes.source.empty()) continue;
    const fs::path file = fs::absolute(entry->boxes.source).lexically_normal();
    read.insert(file);
    label_folders.insert(file.parent_path());
  }
  // Beside labels/train, the folder of another split may have the wrong name.
  for (const fs::path& folder : std::set(label_folders)) {
    if (lower_case(folder.parent_path().filename().native()) != "labels") continue;
    for (const fs::path& other : Folder(folder.parent_path()).folders) label_folders.insert(other);
  }
  std::set<fs::path>
      images;  // Their names, with and without an ending. Not those that lack labels.
  for (const fs::path& folder : image_folders) {
    for (const fs::path& file : Folder(folder).files) {
      if (lower_case(file.extension().native()) != ending)
        images.insert({file.stem(), file.filename()});
    }
  }
  for (const Catalog::Entry* entry : entries) {
    if (entry->boxes.source.empty()) images.erase(entry->file.stem());
  }
  std::vector<fs::path> strays;
  for (const fs::path& folder : label_folders) {
    for (const fs::path& file : Folder(folder).files) {
      if (lower_case(file.extension().native()) == ending && !images.contains(file.stem()) &&
          !read.contains(file) && holds_boxes(file, ending))
        strays.push_back(file);
    }
  }
  return strays;
}

}  // namespace convolt
