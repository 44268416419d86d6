#include "data/boxes/split_images.hpp"

#include <algorithm>
#include <map>
#include <numeric>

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

bool names_split(const fs::path& name) { return split_named(name.native()).has_value(); }

/// What a path means from `root`. If nothing is there, it is one of another machine, and means the
/// longest end of it that lies in `root`.
fs::path relocated(std::string path, const fs::path& root) {
  std::ranges::replace(path, '\\', '/');
  std::error_code ignored;
  const fs::path given = fs::path(path).lexically_normal();
  const std::vector<fs::path> parts(given.begin(), given.end());
  // Roboflow writes ../train/images for train/images.
  const bool is_roboflows = parts.size() == 3 && parts[0] == ".." && names_split(parts[1]);
  if (!is_roboflows && fs::exists(root / given, ignored)) return (root / given).lexically_normal();
  for (std::ptrdiff_t start = 1; start < std::ssize(parts); ++start) {
    const auto first = parts.begin() + start;
    const fs::path end = std::accumulate(first, parts.end(), root, std::divides());
    if (first->empty() || *first == ".." || !fs::exists(end, ignored)) continue;
    // The folder images can't stand for test/images.
    const bool loses_split =
        names_split(first[-1]) && std::none_of(first, parts.end(), names_split);
    if (!loses_split || !fs::is_directory(end, ignored)) return end.lexically_normal();
  }
  return fs::exists(root / given, ignored) ? (root / given).lexically_normal() : fs::path();
}

using ImagesByStem = std::multimap<std::string, fs::path>;

/// The images with the stem of `name`; if there are several, those in its folders.
Folder::Paths images_called(std::string name, const ImagesByStem& by_stem) {
  std::ranges::replace(name, '\\', '/');
  fs::path bare = name;
  if (!by_stem.contains(bare.filename())) bare.replace_extension();
  Folder::Paths all;
  Folder::Paths in_folders;
  for (auto [entry, end] = by_stem.equal_range(bare.filename()); entry != end; ++entry) {
    const fs::path& file = all.emplace_back(entry->second);
    if (composed((file.parent_path() / file.stem()).native()).ends_with('/' + bare.native()))
      in_folders.push_back(file);
  }
  return in_folders.empty() ? all : in_folders;
}

/// The images that a text file names, by their paths or by their stems.
Folder::Paths listed_images(const fs::path& list, const Folder& root) {
  ImagesByStem by_stem;
  for (const fs::path& image : images_below(root.path))
    by_stem.emplace(composed(image.stem().native()), image);
  const auto find = [&](const std::string& name) -> Folder::Paths {
    for (const fs::path& folder : {list.parent_path(), root.path}) {
      const fs::path file = by_stem.contains(name) ? fs::path() : relocated(name, folder);
      if (std::error_code ignored; fs::is_regular_file(file, ignored)) return {file};
    }
    return images_called(name, by_stem);
  };
  return parse_file(list, [&](std::string_view bytes) {
    Folder::Paths images;
    const std::string text = decode_labels(bytes);
    CsvReader reader(text, '\t');
    while (const std::optional<CsvRow> row = reader.next()) {
      const std::string name = composed(row->cell(0));
      const Folder::Paths found = find(name);
      if (found.size() != 1) {
        reject("line {} names '{}', and {} image has that name", row->line, printable(name),
               found.empty() ? "no" : "more than one");
      }
      images.push_back(found[0]);
    }
    return images;
  });
}

Folder::Paths described_images(const std::vector<std::string>& places, DataSplit split,
                               const Folder& root, const YoloSet& description) {
  Folder::Paths images;
  for (const std::string& place : places) {
    fs::path path = relocated(fs::path(description.root) / place, root.path);
    if (path.empty()) path = relocated(place, root.path);
    // Roboflow names a test split whether there is one or not.
    if (path.empty() && split == DataSplit::test) continue;
    if (path.empty()) reject("the set's YAML file names '{}', which isn't there", printable(place));
    std::error_code ignored;
    std::ranges::copy(
        fs::is_directory(path, ignored) ? images_below(path) : listed_images(path, root),
        std::back_inserter(images));
  }
  return images;
}

}  // namespace

Splits<Folder::Paths> split_images(const Folder& root, const YoloSet& description,
                                   std::vector<std::string>& notes) {
  Splits<std::vector<std::string>> places;
  places.train = description.train;
  places.validation = description.validation;
  places.test = description.test;
  const SplitPaths lists = split_lists_in(root, "main");
  const auto has_any = [](const SplitPaths& paths) {
    return std::ranges::any_of(all_splits, [&](DataSplit split) { return !paths[split].empty(); });
  };
  SplitPaths folders = split_folders_in(root);
  const Folder parent = has_any(folders) ? root : Folder(images_folder_of(root));
  if (parent.path != root.path) folders = split_folders_in(parent);
  if (places.train.empty() && !has_any(lists) && has_any(folders))
    note_other_folders(parent, folders, notes);

  Splits<Folder::Paths> images;
  for (const DataSplit split : all_splits) {
    if (!places.train.empty()) {
      images[split] = described_images(places[split], split, root, description);
    } else if (has_any(lists)) {
      if (!lists[split].empty()) images[split] = listed_images(lists[split], root);
    } else if (has_any(folders)) {
      if (!folders[split].empty()) images[split] = images_below(folders[split]);
    } else if (split == DataSplit::train) {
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
