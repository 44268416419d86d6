#include <algorithm>

#include "core/parallel.hpp"
#include "core/text.hpp"
#include "data/catalog.hpp"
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

/// "seg_train" and "seg_test" would pass for two classes.
void refuse_near_splits(const Paths& folders) {
  Splits<int> counts{};
  for (const fs::path& folder : folders) {
    for (const std::string& word : words_of(folder.filename().native())) {
      if (const std::optional<Split> split = split_named(word)) ++counts[*split];
    }
  }
  const int others = counts.validation + counts.test;
  if (counts.train == 1 && others > 0 && 1 + others == std::ssize(folders)) {
    reject("'{}' and '{}' look like splits; name such folders 'train', 'val' and 'test'",
           name_of(folders[0]), name_of(folders[1]));
  }
}

class Cataloguer {
 public:
  explicit Cataloguer(const Folder& root) : root_(root) { fences_.add(root.path); }

  Catalog list() && {
    if (const std::optional<SplitPaths> splits = find_split_folders(root_)) {
      add_splits(*splits);
    } else {
      refuse_near_splits(root_.folders);
      add_classes(root_, catalog_.splits.train);
      if (catalog_.splits.train.empty()) reject("none of its folders holds an image");
    }
    note("files and folders that are hidden or hold no image", passed_over_);
    note("images outside the class folders", unlabelled_);
    note("lists, as the folders give the classes; to use a list, give its own path",
         find_lists(root_));
    return std::move(catalog_);
  }

 private:
  void add_splits(const SplitPaths& splits) {
    Paths others = root_.folders;
    for (const Split split : all_splits) {
      if (std::erase(others, splits[split]) > 0) fences_.add(splits[split]);
    }
    note("folders beside the splits", others);
    pass_over_files(root_);
    for (const Split split : all_splits) {
      if (splits[split].empty()) continue;
      add_classes(Folder(splits[split]), catalog_.splits[split]);
      if (!catalog_.splits[split].empty()) continue;
      const std::string name = name_of(splits[split]);
      if (split == Split::train) {
        reject(
            "'{0}' has no class folders with images; sort them into {0}/CLASS/, or list them "
            "in train.csv",
            name);
      }
      catalog_.notes.push_back(fmt::format("'{}' has no class folders with images", name));
    }
  }

  void add_classes(const Folder& split, std::vector<Catalog::Entry>& entries) {
    pass_over_files(split);
    Paths classes;
    Fences fences = fences_;
    for (const fs::path& folder : split.folders) {
      (fences_.contains(folder) ? passed_over_ : classes).push_back(folder);
      fences.add(folder);
    }
    std::vector<Search> found(classes.size());
    run_tasks(std::ssize(classes), [&](std::int64_t i) { found[i] = search(classes[i], fences); });
    for (std::size_t i = 0; i < classes.size(); ++i) {
      const std::string name = composed(classes[i].filename().native());
      append(passed_over_, found[i].passed_over);
      if (found[i].images.empty()) passed_over_.push_back(classes[i]);
      for (fs::path& file : found[i].images) entries.push_back({std::move(file), name});
    }
  }

  void pass_over_files(const Folder& folder) {
    append(passed_over_, folder.clutter);
    for (const fs::path& file : folder.files) {
      (is_image_file(file) ? unlabelled_ : passed_over_).push_back(file);
    }
  }

  void note(std::string_view what, const Paths& paths) {
    if (paths.empty()) return;
    constexpr std::size_t most_named = 3;
    std::vector<std::string> names(paths.size());
    for (std::size_t i = 0; i < std::min(paths.size(), most_named); ++i) {
      names[i] = printable(paths[i].lexically_relative(root_.path).native());
    }
    catalog_.notes.push_back(
        fmt::format("passed over {} ({}): {}", what, paths.size(), list_names(names, most_named)));
  }

  const Folder& root_;
  Fences fences_;
  Paths passed_over_;
  Paths unlabelled_;
  Catalog catalog_;
};

}  // namespace

std::optional<SplitPaths> find_split_folders(const Folder& root) {
  SplitPaths splits;
  Paths named;
  for (const fs::path& folder : root.folders) {
    if (const std::optional<Split> split = split_named(folder.filename().native())) {
      claim(splits[*split], folder);
      named.push_back(folder);
    }
  }
  // Among cars and ships, a folder of images called "train" is a class.
  const bool is_class =
      named.size() == 1 && root.folders.size() > 1 && Folder(named[0]).folders.empty();
  if (named.empty() || is_class) return std::nullopt;
  return splits;
}

Catalog catalog_folders(const Folder& root) { return Cataloguer(root).list(); }

}  // namespace convolt
