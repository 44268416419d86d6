#include "data/layout.hpp"

#include <algorithm>
#include <map>

#include "data/boxes/box_layout.hpp"
#include "data/masks/mask_layout.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;
using Found = std::variant<ArraySet, Catalog>;

void expect_training_split(bool found, const DataOptions& options) {
  if (found || options.test_only) return;
  reject("there is no training split; expected a folder or files named 'train' too");
}

/// Whether the user points at a test split itself, as in `convolt eval MODEL --data pets/test`.
bool is_test_split(const fs::path& path) {
  fs::path whole = fs::absolute(path).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  const std::optional<SplitMention> mention = split_mentioned(whole.stem().native());
  return mention && mention->split != DataSplit::train && mention->is_plain();
}

/// The catalog of what the user named as `path`.
Catalog as_named(Catalog catalog, const fs::path& path, const DataOptions& options) {
  auto& splits = catalog.splits;
  expect_training_split(!splits.train.empty(), options);
  if (options.test_only && splits.test.empty() && splits.validation.empty() &&
      is_test_split(path)) {
    std::swap(splits.train, splits.test);
  }
  return catalog;
}

Catalog read_list(const fs::path& file, const DataOptions& options) {
  const std::string extension = lower_case(file.extension().native());
  if (extension != ".csv" && extension != ".tsv" && extension != ".txt") {
    reject(
        "expected a folder or a CSV list; unpack an archive, save a workbook as CSV, and for "
        "arrays, IDX or CIFAR give the folder that holds the files");
  }
  return catalog_lists({.train = file}, options);
}

/// The lists that could hold labels. A competition's sample of a submission holds made-up ones.
Folder::Paths find_label_lists(const Folder& root) {
  Folder::Paths lists = find_lists(root);
  std::erase_if(lists, [](const fs::path& list) {
    return lower_case(list.stem().native()).find("submission") != std::string::npos;
  });
  return lists;
}

/// Those that are called as their splits are, or if not `exactly`, also train_labels.csv and such.
SplitPaths lists_by_split(const Folder::Paths& lists, bool exactly) {
  SplitPaths named;
  for (const fs::path& list : lists) {
    if (const std::optional<DataSplit> split = split_named(list.stem().native()))
      claim(named[*split], list);
  }
  const SplitPaths exact = named;
  for (const fs::path& list : lists) {
    const std::optional<SplitMention> mention = split_mentioned(list.stem().native());
    if (!exactly && mention && mention->is_plain() && exact[mention->split].empty()) {
      claim(named[mention->split], list);
    }
  }
  return named;
}

/// Whether the folders in `root` give classes, or merely hold the images.
bool has_classes(const Folder& root, const DataOptions& options) {
  const std::optional<SplitPaths> splits = find_split_folders(root, options);
  if (!splits) return folders_with_images(root, 2).size() > 1;
  return root.folders.size() > 1 && std::ranges::any_of(all_splits, [&](DataSplit split) {
           return !(*splits)[split].empty() && has_class_folders((*splits)[split]);
         });
}

/// train.csv and its kin; or other lists, if they have no class folders to compete with.
std::optional<SplitPaths> choose_lists(const Folder& root, const DataOptions& options) {
  Folder::Paths lists = find_label_lists(root);
  if (lists.empty()) return std::nullopt;
  SplitPaths exact = lists_by_split(lists, true);
  if (!exact.train.empty()) return exact;
  const bool has_held_out = !exact.test.empty() || !exact.validation.empty();
  const bool needs_list = options.task == "multilabel" || options.task == "regress";
  if (!needs_list && has_classes(root, options)) {
    if (has_held_out && !find_split_folders(root, options)) return exact;
    return std::nullopt;
  }
  SplitPaths named = lists_by_split(lists, false);
  for (const DataSplit split : all_splits) std::erase(lists, named[split]);
  const fs::path labels = root.file_named("labels.csv");
  if (named.train.empty() && !labels.empty()) named.train = labels;
  if (named.train.empty() && lists.size() == 1 && !has_held_out) named.train = lists[0];
  if (named.train.empty() && named.validation.empty() && named.test.empty()) return std::nullopt;
  return named;
}

/// Folders such as images_001 and images_002 pass for classes, while a list has the true ones.
void refuse_rival_list(const Folder& root, const Catalog& folders, const DataOptions& options) {
  const Folder::Paths lists = find_label_lists(root);
  if (lists.size() != 1 || !options.classes.empty() || !options.resume.empty()) return;
  Catalog listed;
  try {
    DataOptions as_classes = options;
    as_classes.task = "classify";
    listed = catalog_lists({.train = lists[0]}, as_classes);
  } catch (const Error&) {
    return;  // It is about something else.
  }
  std::map<fs::path, std::string_view> folder_of;
  std::map<std::string_view, std::set<std::string_view>> labels_in;
  for (const Catalog::Entry& entry : folders.splits.train) {
    folder_of[entry.file.lexically_normal()] = entry.class_name;
    labels_in[entry.class_name];
  }
  bool cuts_across = false;
  for (const Catalog::Entry& entry : listed.splits.train) {
    if (labels_in.contains(entry.class_name)) return;
    const auto folder = folder_of.find(entry.file.lexically_normal());
    if (folder == folder_of.end()) continue;
    labels_in[folder->second].insert(entry.class_name);
    cuts_across = cuts_across || labels_in[folder->second].size() > 1;
  }
  if (!cuts_across) return;
  reject(
      "the folders and {0} give the images different classes; give the path of {0} to use its "
      "labels, or move it away to use the folders",
      printable(lists[0].filename().native()));
}

[[noreturn]] void reject_contents(const Folder& root) {
  const auto holds = [&](auto test) {
    return std::any_of(root.files.begin(), root.files.end(), test);
  };
  if (holds([](const fs::path& file) { return file.filename() == "data_batch_1"; })) {
    reject("this is the Python version of CIFAR, whose files are pickles; get the binary version");
  }
  if (holds(is_image_file)) {
    reject(
        "these images have no classes; sort them into a folder for each class, or list them in "
        "a CSV file with a path and a label a row");
  }
  reject(
      "found no data; expected train/CLASS/ or CLASS/ folders of images, train.csv, IDX files, "
      "CIFAR .bin files, or train_x.npy and train_y.npy");
}

/// The folder to look into, if `root` holds one that is neither a class nor a split, as unpacking
/// an archive leaves it.
std::optional<Folder> unwrap(const Folder& root, const DataOptions& options) {
  if (find_split_folders(root, options)) return std::nullopt;
  if (root.folders.size() > 1) return level_below(root, options.classes);
  Fences above;
  above.add(root.path);
  if (above.contains(root.folders[0])) return std::nullopt;
  Folder inner(root.folders[0]);
  const bool is_class =
      std::ranges::any_of(inner.files, is_image_file) && inner.folders.size() <= 1;
  const bool is_known = std::ranges::count(options.classes, inner.path.filename().native()) > 0;
  if (find_lists(inner).empty() && (is_class || is_known)) return std::nullopt;
  return inner;
}

/// Whether class folders or a list could serve the task.
bool takes_lists(const DataOptions& options) {
  return options.task != "segment" && options.task != "detect";
}

void expect_a_task_for_lists(const DataOptions& options) {
  if (options.task == "segment") reject_lack_of_masks();
  if (options.task == "detect") reject_lack_of_boxes();
}

Found find_in(Folder root, const fs::path& named, const DataOptions& options, int wrappers_left) {
  root.hide_runs();
  std::optional<ArraySet> arrays = read_array_files(root, options);
  if (!arrays) arrays = read_cifar(root, options);
  if (arrays) {
    expect_training_split(arrays->splits.train.size() > 0, options);
    return std::move(*arrays);
  }
  if (std::optional<Catalog> masks = catalog_masks(root, options)) {
    if (options.task.empty() && has_voc_boxes(root))
      reject("there are both masks and boxes; add --task segment or --task detect");
    return as_named(std::move(*masks), named, options);
  }
  if (std::optional<Catalog> boxes = catalog_boxes(root, options))
    return as_named(std::move(*boxes), named, options);
  if (root.folders.size() != 1 || wrappers_left == 0) expect_a_task_for_lists(options);
  if (const std::optional<SplitPaths> lists =
          takes_lists(options) ? choose_lists(root, options) : std::nullopt) {
    return as_named(catalog_lists(*lists, options), named, options);
  }
  if (root.folders.empty()) reject_contents(root);
  if (std::optional<Folder> inner = wrappers_left > 0 ? unwrap(root, options) : std::nullopt) {
    const fs::path path = inner->path;
    Found found =
        find_in(std::move(*inner), is_test_split(named) ? named : path, options, wrappers_left - 1);
    const std::string note = "looked inside " + printable(path.native());
    std::visit([&](auto& data) { data.notes.insert(data.notes.begin(), note); }, found);
    return found;
  }
  expect_a_task_for_lists(options);
  Catalog catalog = catalog_folders(root, options);
  refuse_rival_list(root, catalog, options);
  return as_named(std::move(catalog), named, options);
}

}  // namespace

Found find_data(const fs::path& path, const DataOptions& options) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) reject_path(path, "can't be read: {}", error.message());
  if (is_directory(status)) return find_in(Folder(path), path, options, 3);
  const bool is_yaml = path.extension() == ".yaml" || path.extension() == ".yml";
  if (is_yaml && (options.task.empty() || options.task == "detect")) {
    const Folder root(path.has_parent_path() ? path.parent_path() : ".");
    if (std::optional<Catalog> boxes = catalog_boxes(root, options, path))
      return as_named(std::move(*boxes), path, options);
    reject_lack_of_boxes();
  }
  expect_a_task_for_lists(options);
  return as_named(read_list(path, options), path, options);
}

}  // namespace convolt
