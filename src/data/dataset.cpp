#include "convolt/dataset.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "data/array_set.hpp"
#include "data/file_set.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

void expect_training_split(bool found, const DataOptions& options) {
  if (found || options.test_only) return;
  reject("there is no training split; expected a folder or files named 'train' too");
}

/// Whether the user points at a test split itself, as in `convolt eval MODEL --data pets/test`.
bool is_test_split(const fs::path& path) {
  fs::path whole = fs::absolute(path).lexically_normal();
  if (!whole.has_filename()) whole = whole.parent_path();
  return split_named(whole.stem().native()).value_or(Split::train) != Split::train;
}

Dataset load_catalog(Catalog catalog, const fs::path& path, const DataOptions& options) {
  auto& splits = catalog.splits;
  expect_training_split(!splits.train.empty(), options);
  if (options.test_only && splits.test.empty() && splits.validation.empty() &&
      is_test_split(path)) {
    std::swap(splits.train, splits.test);
  }
  return decode_set(label_files(std::move(catalog), options), options);
}

Dataset load_file(const fs::path& file, const DataOptions& options) {
  const std::string extension = lower_case(file.extension().native());
  if (extension == ".csv" || extension == ".tsv" || extension == ".txt") {
    return load_catalog(catalog_lists({.train = file}, options), file, options);
  }
  reject(
      "expected a folder or a CSV list; unpack an archive, save a workbook as CSV, and for "
      "arrays, IDX or CIFAR give the folder that holds the files");
}

/// Lists named for their splits, or a single one that has no class folders to compete with.
std::optional<SplitPaths> choose_lists(const Folder& root) {
  const Folder::Paths lists = find_lists(root);
  SplitPaths named;
  for (const fs::path& list : lists) {
    if (const std::optional<Split> split = split_named(list.stem().native())) {
      claim(named[*split], list);
    }
  }
  if (!named.train.empty()) return named;
  if (find_split_folders(root) && root.folders.size() > 1) return std::nullopt;
  if (!named.test.empty() || !named.validation.empty()) return named;
  if (lists.size() == 1 && root.folders.size() <= 1) return SplitPaths{.train = lists[0]};
  return std::nullopt;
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

std::optional<Dataset> load_files_in(const Folder& root, const DataOptions& options) {
  std::optional<ArraySet> arrays = read_array_files(root, options);
  if (!arrays) arrays = read_cifar(root, options);
  if (arrays) {
    expect_training_split(arrays->splits.train.size() > 0, options);
    return finish_set(std::move(*arrays), options);
  }
  const std::optional<SplitPaths> lists = choose_lists(root);
  if (!lists) return std::nullopt;
  return load_catalog(catalog_lists(*lists, options), root.path, options);
}

/// Whether `root` holds one folder that is neither a class nor a split, as unpacking leaves it.
bool is_wrapper(const Folder& root) {
  if (root.folders.size() != 1 || find_split_folders(root)) return false;
  Fences above;
  above.add(root.path);
  if (above.contains(root.folders[0])) return false;
  const Folder inner(root.folders[0]);
  return !find_lists(inner).empty() || inner.folders.size() > 1 ||
         std::none_of(inner.files.begin(), inner.files.end(), is_image_file);
}

Dataset load_folder(const Folder& root, const DataOptions& options, int wrappers_left = 3) {
  if (std::optional<Dataset> data = load_files_in(root, options)) return std::move(*data);
  if (root.folders.empty()) reject_contents(root);
  if (wrappers_left == 0 || !is_wrapper(root)) {
    return load_catalog(catalog_folders(root), root.path, options);
  }
  Dataset data = load_folder(Folder(root.folders[0]), options, wrappers_left - 1);
  data.notes.insert(data.notes.begin(), "looked inside " + printable(root.folders[0].native()));
  return data;
}

/// A class with a single example is most often a mistyped label.
void note_thin_classes(Dataset& data) {
  std::vector<std::int64_t> counts(data.classes.size());
  for (const int label : data.train.labels) ++counts[label];
  const auto note = [&](std::int64_t count, const std::string& heading) {
    std::vector<std::string> names;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == count) names.push_back(printable(data.classes[i]));
    }
    if (!names.empty()) data.notes.push_back(heading + list_names(names, 8));
  };
  note(0, "classes without training examples: ");
  note(1, "classes with a single training example: ");
  if (data.classes.size() == 1) data.notes.emplace_back("there is only one class to tell apart");
}

}  // namespace

Dataset Dataset::load(const fs::path& path, const DataOptions& options) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error) reject_path(path, "can't be read: {}", error.message());
  try {
    Dataset data =
        is_directory(status) ? load_folder(Folder(path), options) : load_file(path, options);
    if (!options.test_only && !data.train.has_targets()) note_thin_classes(data);
    return data;
  } catch (const Error& failure) {
    // A failure in one file has named it, and so the data.
    const std::string name = printable(path.native());
    const std::string_view message = failure.what();
    const std::string folder = path.has_filename() ? name + "/" : name;
    if (message.starts_with(folder) || message.starts_with(name + ":")) throw;
    fail_in(name, failure);
  }
}

}  // namespace convolt
