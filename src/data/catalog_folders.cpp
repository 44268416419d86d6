#include <algorithm>
#include <set>

#include "core/parallel.hpp"
#include "core/text.hpp"
#include "data/catalog.hpp"
#include "data/training_record.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;
using Paths = Folder::Paths;

std::string name_of(const fs::path& path) { return printable(path.filename().native()); }

void append(Paths& paths, const Paths& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

/// A segmenter's folders would pass for two classes.
void refuse_images_and_masks(const std::vector<Catalog::Entry>& entries) {
  std::set<std::string> names;
  for (const Catalog::Entry& entry : entries) {
    if (names.insert(lower_case(entry.class_name)); names.size() > 2) return;
  }
  const auto has_any = [&](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words, [&](const char* word) { return names.contains(word); });
  };
  if (has_any({"images", "image", "imgs", "img"}) &&
      has_any({"masks", "mask", "labels", "annotations"})) {
    reject(
        "'{}' and '{}' look like images and their masks, not like two classes; to learn from "
        "masks, "
        "add --task segment",
        *names.begin(), *names.rbegin());
  }
}

/// Whether a name is like fold1, part_02 or "Batch 3".
bool is_numbered_part(const std::string& name) {
  const std::size_t last = name.find_last_not_of("0123456789");
  if (last == std::string::npos || last + 1 == name.size()) return false;
  const std::vector<std::string> words = words_of(name.substr(0, last + 1));
  constexpr std::array kinds{"fold", "part", "batch", "shard", "split"};
  return words.size() == 1 && std::ranges::count(kinds, words[0]) > 0;
}

/// fold1/CLASS and fold2/CLASS would pass for two classes.
void refuse_numbered_parts(const Folder& root) {
  const Paths folders = folders_with_images(root, root.folders.size());
  const auto holds_classes = [](const fs::path& folder) {
    return is_numbered_part(folder.filename()) && has_class_folders(folder);
  };
  if (folders.size() < 2 || !std::ranges::all_of(folders, holds_classes)) return;
  reject(
      "'{}' and '{}' look like parts of the data, not like classes; merge them, name them 'train' "
      "and 'test', or list the images in a CSV file",
      name_of(folders[0]), name_of(folders[1]));
}

/// Moves the images of CLASS/test/ and such to their splits.
void split_within_classes(const fs::path& root, Splits<std::vector<Catalog::Entry>>& splits) {
  Splits<std::vector<Catalog::Entry>> found;
  fs::path stray;
  for (const Catalog::Entry& entry : splits.train) {
    const fs::path inner = entry.file.lexically_relative(root);
    const std::optional<DataSplit> split = split_named(std::next(inner.begin())->native());
    if (split) found[*split].push_back(entry);
    if (!split) stray = inner;
  }
  if (found.train.empty()) return;
  if (stray.empty()) {
    splits = std::move(found);
  } else if (!found.validation.empty() || !found.test.empty()) {
    reject(
        "the classes have folders for their splits, but {} is in none of them; move it into one, "
        "or away",
        printable(stray.native()));
  }
}

class Cataloguer {
 public:
  Cataloguer(const Folder& root, const DataOptions& options)
      : root_(root), options_(options), classes_(options.classes) {
    fences_.add(root.path);
  }

  Catalog list() && {
    if (const std::optional<SplitPaths> splits = find_split_folders(root_, options_)) {
      add_splits(*splits);
    } else {
      add_classes(root_, catalog_.splits.train);
      if (catalog_.splits.train.empty()) reject("none of its folders holds an image");
      if (options_.resume.empty() && options_.classes.empty() &&
          is_numbered_part(catalog_.splits.train[0].class_name)) {
        refuse_numbered_parts(root_);
      }
      if (!was_read_as_one_split(options_)) split_within_classes(root_.path, catalog_.splits);
    }
    refuse_images_and_masks(catalog_.splits.train);
    note("files and folders that are hidden or hold no image", skipped_);
    note("images outside the class folders", unlabelled_);
    note("lists, as the folders give the classes; to use a list, give its own path",
         find_lists(root_));
    return std::move(catalog_);
  }

 private:
  void add_splits(const SplitPaths& splits) {
    Paths others = root_.folders;
    for (const DataSplit split : all_splits) {
      if (std::erase(others, splits[split]) > 0) fences_.add(splits[split]);
    }
    note("folders beside the splits", others);
    skip_files(root_);
    for (const DataSplit split : all_splits) {
      if (splits[split].empty()) continue;
      add_classes(class_level(Folder(splits[split])), catalog_.splits[split]);
      if (!catalog_.splits[split].empty()) continue;
      const std::string name = name_of(splits[split]);
      if (split == DataSplit::train) {
        reject(
            "'{0}' has no class folders with images; sort them into {0}/CLASS/, or list them "
            "in train.csv",
            name);
      }
      catalog_.notes.push_back(fmt::format("'{}' has no class folders with images", name));
    }
  }

  Folder class_level(Folder split) {
    for (int depth = 0; depth < 3; ++depth) {
      std::optional<Folder> inner = level_below(split, classes_);
      if (!inner) break;
      skip_files(split);
      fences_.add(inner->path);
      split = std::move(*inner);
    }
    return split;
  }

  void add_classes(const Folder& split, std::vector<Catalog::Entry>& entries) {
    skip_files(split);
    Paths classes;
    Fences fences = fences_;
    for (const fs::path& folder : split.folders) {
      (fences_.contains(folder) ? skipped_ : classes).push_back(folder);
      fences.add(folder);
    }
    std::vector<Search> found(classes.size());
    run_tasks(std::ssize(classes), [&](std::int64_t i) { found[i] = search(classes[i], fences); });
    for (std::size_t i = 0; i < classes.size(); ++i) {
      const std::string name = composed(classes[i].filename().native());
      append(skipped_, found[i].skipped);
      if (found[i].images.empty()) skipped_.push_back(classes[i]);
      if (!found[i].images.empty()) classes_.push_back(name);
      for (fs::path& file : found[i].images) entries.push_back({std::move(file), name});
    }
  }

  void skip_files(const Folder& folder) {
    append(skipped_, folder.clutter);
    for (const fs::path& file : folder.files) {
      (is_image_file(file) ? unlabelled_ : skipped_).push_back(file);
    }
  }

  void note(std::string_view what, const Paths& paths) {
    note_skipped(what, paths, root_, catalog_.notes);
  }

  const Folder& root_;
  const DataOptions& options_;
  std::vector<std::string> classes_;  ///< The model's, and those of the splits so far.
  Fences fences_;
  Paths skipped_;
  Paths unlabelled_;
  Catalog catalog_;
};

}  // namespace

std::optional<SplitPaths> find_split_folders(const Folder& root, const DataOptions& options) {
  SplitPaths splits;
  for (const fs::path& folder : root.folders) {
    if (const std::optional<DataSplit> split = split_named(folder.filename().native())) {
      claim(splits[*split], folder);
    }
  }
  // A run of format version 1 was split by the exact names alone.
  if (options.resume.empty() || !is_run_of_version_1(options.resume)) {
    add_mentioned_splits(root.folders, has_class_folders, splits);
  }
  Paths named{splits.train, splits.validation, splits.test};
  std::erase(named, fs::path());
  // Among cars and ships, a folder of images called "train" is a class.
  const bool is_class =
      named.size() == 1 && root.folders.size() > 1 && Folder(named[0]).folders.empty();
  if (named.empty() || is_class) return std::nullopt;
  return splits;
}

std::optional<Folder> level_below(const Folder& parent, const std::vector<std::string>& classes) {
  const Paths found = folders_with_images(parent, 2);
  if (found.size() != 1) return std::nullopt;
  const std::string name = composed(found[0].filename().native());
  if (std::ranges::count(classes, name, composed) > 0) return std::nullopt;
  Folder inner(found[0]);
  const std::size_t below = folders_with_images(inner, 2).size();
  if (below == 0 || (below == 1 && std::ranges::any_of(inner.files, is_image_file))) {
    return std::nullopt;
  }
  return inner;
}

bool has_class_folders(const fs::path& split) {
  const Folder folder(split);
  return folders_with_images(folder, 2).size() > 1 || level_below(folder, {});
}

Catalog catalog_folders(const Folder& root, const DataOptions& options) {
  return Cataloguer(root, options).list();
}

}  // namespace convolt
