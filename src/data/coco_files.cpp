#include "data/coco_files.hpp"

#include <algorithm>

#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"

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

}  // namespace

Splits<CocoSplit> find_coco_files(const Folder& root) {
  Splits<CocoSplit> found;
  const fs::path images = root.folder_named({"images"});
  Folder::Paths folders = root.folders;
  if (!images.empty()) std::ranges::copy(Folder(images).folders, std::back_inserter(folders));
  for (const fs::path& folder : folders) {
    const std::optional<SplitMention> mention = split_mentioned(folder.filename().native());
    if (!mention || !mention->is_plain()) continue;
    CocoSplit& split = found[mention->split];
    split.folders.insert(split.folders.end(), {folder, folder / "images", folder / "data"});
    for (const fs::path& file : annotation_files(folder)) claim(split.file, file);
  }
  const fs::path annotations = root.folder_named({"annotations"});
  const Folder::Paths shared = annotation_files(annotations.empty() ? root.path : annotations);
  for (const fs::path& file : shared) {
    const std::optional<SplitMention> mention = split_mentioned(file.stem().native());
    if (mention) claim(found[mention->split].file, file);
    if (!mention && shared.size() == 1 && found.train.file.empty()) found.train.file = file;
  }
  for (const DataSplit split : all_splits) {
    auto& [file, places] = found[split];
    // CVAT puts the images of instances_NAME.json in images/NAME.
    const std::string name = file.stem();
    if (!images.empty() && !name.empty())
      places.push_back(images / name.substr(name.find('_') + 1));
    places.insert(places.end(), {root.path, images, root.path / "data"});
  }
  return found;
}

fs::path find_picture(std::string name, const Folder::Paths& folders) {
  std::ranges::replace(name, '\\', '/');
  // A tool may have written a path of its own machine.
  for (std::size_t start = 0; start < name.size();
       start = std::min(name.find('/', start), name.size()) + 1) {
    const fs::path end = fs::path(name.substr(start)).relative_path();
    for (const fs::path& folder : folders) {
      if (std::error_code error; !folder.empty() && fs::is_regular_file(folder / end, error))
        return folder / end;
    }
  }
  reject("it lists the image '{}', which isn't there", printable(name));
}

}  // namespace convolt
