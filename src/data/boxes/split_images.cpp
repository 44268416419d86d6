#include "data/boxes/split_images.hpp"

#include <algorithm>
#include <map>

#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/csv.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

fs::path images_folder_of(const Folder& folder) {
  const fs::path inner = folder.folder_named({"images", "jpegimages"});
  return inner.empty() ? folder.path : inner;
}

Folder::Paths images_below(const fs::path& folder) {
  Fences fences;
  fences.add(folder);
  return search(images_folder_of(Folder(folder)), fences).images;
}

/// What a path from another machine means here: the longest end of it that lies in `root`.
fs::path relocated(std::string path, const fs::path& root) {
  std::ranges::replace(path, '\\', '/');
  std::error_code ignored;
  for (std::size_t start = 0; start < path.size();
       start = std::min(path.find('/', start), path.size()) + 1) {
    const fs::path end = path.substr(start);
    if (!end.is_absolute() && *end.begin() != ".." && fs::exists(root / end, ignored))
      return (root / end).lexically_normal();
  }
  return fs::exists(root / path, ignored) ? (root / path).lexically_normal() : fs::path();
}

/// The images that a text file names, by their paths or by their stems.
Folder::Paths listed_images(const fs::path& list, const Folder& root) {
  std::multimap<std::string, fs::path> by_stem;
  for (const fs::path& image : images_below(root.path))
    by_stem.emplace(composed(image.stem().native()), image);
  return parse_file(list, [&](std::string_view bytes) {
    Folder::Paths images;
    const std::string text = decode_labels(bytes);
    CsvReader reader(text, '\t');
    while (const std::optional<CsvRow> row = reader.next()) {
      const std::string name = composed(row->cell(0));
      const std::string stem = by_stem.contains(name) ? name : fs::path(name).stem().string();
      fs::path image = stem == name ? fs::path() : relocated(name, root.path);
      if (image.empty() && by_stem.count(stem) == 1) image = by_stem.find(stem)->second;
      if (image.empty()) {
        reject("line {} names '{}', and {} image has that name", row->line, printable(name),
               by_stem.contains(stem) ? "more than one" : "no");
      }
      images.push_back(image);
    }
    return images;
  });
}

Folder::Paths described_images(const std::vector<std::string>& places, Split split,
                               const Folder& root, const YoloSet& description) {
  Folder::Paths images;
  for (const std::string& place : places) {
    fs::path path = relocated(fs::path(description.root) / place, root.path);
    if (path.empty()) path = relocated(place, root.path);
    // Roboflow names a test split whether there is one or not.
    if (path.empty() && split == Split::test) continue;
    if (path.empty()) reject("the set's YAML file names '{}', which isn't there", printable(place));
    std::error_code ignored;
    std::ranges::copy(
        fs::is_directory(path, ignored) ? images_below(path) : listed_images(path, root),
        std::back_inserter(images));
  }
  return images;
}

}  // namespace

Splits<Folder::Paths> split_images(const Folder& root, const YoloSet& description) {
  Splits<std::vector<std::string>> places;
  places.train = description.train;
  places.validation = description.validation;
  places.test = description.test;
  const SplitPaths lists = split_lists_in(root, "main");
  SplitPaths folders = split_folders_in(root);
  const auto has_any = [](const SplitPaths& paths) {
    return std::ranges::any_of(all_splits, [&](Split split) { return !paths[split].empty(); });
  };
  if (!has_any(folders)) folders = split_folders_in(Folder(images_folder_of(root)));

  Splits<Folder::Paths> images;
  for (const Split split : all_splits) {
    if (!places.train.empty()) {
      images[split] = described_images(places[split], split, root, description);
    } else if (has_any(lists)) {
      if (!lists[split].empty()) images[split] = listed_images(lists[split], root);
    } else if (has_any(folders)) {
      if (!folders[split].empty()) images[split] = images_below(folders[split]);
    } else if (split == Split::train) {
      images.train = images_below(root.path);
    }
    std::ranges::sort(images[split]);
  }
  // A data.yaml must name a validation split, so a set without one names another twice.
  if (images.validation == images.train || images.validation == images.test)
    images.validation.clear();
  return images;
}

}  // namespace convolt
