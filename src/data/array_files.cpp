#include <algorithm>

#include "convolt/files.hpp"
#include "core/tensor_type.hpp"
#include "core/text.hpp"
#include "data/array_set.hpp"
#include "data/batch.hpp"
#include "data/labels.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/idx.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

bool is_npy(const fs::path& file) { return lower_case(file.extension().native()) == ".npy"; }

struct Role {
  DataSplit split;
  bool labels;
};

/// "train_x.npy" and "y_test.npy", but not "train_x_old.npy"; "t10k-images-idx3-ubyte.gz" and
/// "emnist-digits-test-labels.idx1-ubyte".
std::optional<Role> role_of(const fs::path& file) {
  const std::vector<std::string> words = words_of(file.filename().native());
  const auto is_idx = [](const std::string& word) { return word.starts_with("idx"); };
  if (is_npy(file) ? words.size() != 3 : std::none_of(words.begin(), words.end(), is_idx)) {
    return std::nullopt;
  }
  std::optional<DataSplit> split;
  std::optional<bool> labels;
  for (const std::string& word : words) {
    if (!split) split = word == "t10k" ? DataSplit::test : split_named(word);
    if (word == "x" || word == "images") labels = false;
    if (word == "y" || word == "labels") labels = true;
  }
  if (!split || !labels) return std::nullopt;
  return Role{*split, *labels};
}

struct ArrayPaths {
  SplitPaths inputs;
  SplitPaths labels;
};

std::optional<ArrayPaths> find_arrays(const Folder& root) {
  std::optional<ArrayPaths> found;
  for (const fs::path& file : root.files) {
    const std::optional<Role> role = role_of(file);
    if (!role) continue;
    if (!found) found.emplace();
    fs::path& slot = (role->labels ? found->labels : found->inputs)[role->split];
    // torchvision keeps each archive beside what it unpacked, which sorts first.
    if (file.native() != slot.native() + ".gz") claim(slot, file);
  }
  return found;
}

Tensor read_array_file(const fs::path& file) {
  return is_npy(file) ? load_npy(file) : load_idx(file);
}

Tensor read_inputs(const fs::path& file, const DataOptions& options, ArraySet& set) {
  const Tensor array = read_array_file(file);
  const FloatValues floats = float_values(options.floats, options.provenance.get());
  if (is_floating(array.dtype()) && floats == FloatValues::pixels) set.pixels_from_floats = true;
  return in_file(
      file, [&] { return to_own_size_batch(array, options.input, floats, SourceUse::consume); });
}

/// A single value for each example becomes a column.
Tensor to_targets(const Tensor& array) {
  const Shape& shape = array.shape();
  if (array.empty()) reject("the targets have the shape {}, which holds nothing", to_string(shape));
  Tensor targets = convert_rows(array, SourceUse::consume, [](const Tensor& rows) {
                     return rows.to(DType::f32);
                   }).reshape(shape.size() > 1 ? shape : Shape{shape[0], 1});
  check_finite(targets);
  return targets;
}

void add_split(ArraySet& set, DataSplit split, const fs::path& inputs_file,
               const DataOptions& options) {
  const fs::path& labels_file = set.label_files[split];
  const Tensor inputs = read_inputs(inputs_file, options, set);
  const Tensor array = read_array_file(labels_file);
  if (array.shape().empty() || array.shape()[0] != inputs.shape()[0]) {
    reject_path(labels_file, "the labels have the shape {}, but {} has {} examples",
                to_string(array.shape()), printable(inputs_file.filename().native()),
                inputs.shape()[0]);
  }
  if (options.targets && is_npy(labels_file)) {
    Examples& examples = set.splits[split];
    examples.inputs = inputs;
    examples.labels.resize(inputs.shape()[0]);
    examples.targets = in_file(labels_file, [&] { return to_targets(array); });
    return;
  }
  Labels labels = in_file(labels_file, [&] { return to_labels(array); });
  set.class_count = std::max(set.class_count, labels.class_count);
  set.splits[split] = {inputs, std::move(labels.values)};
}

}  // namespace

std::optional<ArraySet> read_array_files(const Folder& root, const DataOptions& options) {
  const std::optional<ArrayPaths> paths = find_arrays(root);
  if (!paths) return std::nullopt;
  ArraySet set;
  set.label_files = paths->labels;
  std::vector<std::string> unused;
  for (const fs::path& file : root.files) {
    if (is_npy(file) && !role_of(file)) unused.push_back(printable(file.filename().native()));
  }
  if (!unused.empty())
    set.notes.push_back("skipped arrays that aren't named like test_x.npy: " +
                        list_names(unused, 8));
  set.names = read_class_names(root.file_named("classes.txt"));
  for (const DataSplit split : all_splits) {
    const fs::path& inputs = paths->inputs[split];
    const fs::path& labels = paths->labels[split];
    if (inputs.empty() != labels.empty()) {
      reject_path(inputs.empty() ? labels : inputs,
                  "the file of {} that goes with it is missing; a split is a pair, such as "
                  "train_x.npy and train_y.npy",
                  inputs.empty() ? "examples" : "labels");
    }
    if (is_needed(split, paths->inputs, options)) add_split(set, split, inputs, options);
  }
  return set;
}

}  // namespace convolt
