#include "convolt/dataset.hpp"

#include "convolt/run_files.hpp"
#include "core/text.hpp"
#include "data/boxes/box_layout.hpp"
#include "data/file_set.hpp"
#include "data/fit.hpp"
#include "data/input_range.hpp"
#include "data/layout.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

/// The model of the run that `options` resume. They resume none if it has no checkpoint yet.
std::optional<Model> take_resumed_model(DataOptions& options) {
  std::error_code ignored;
  if (options.test_only || !fs::exists(options.resume / run_file::checkpoint, ignored)) {
    options.resume.clear();
  }
  if (options.resume.empty() || !fs::exists(options.resume / run_file::model, ignored)) return {};
  return Model::load(options.resume);
}

LoadedData read(const fs::path& path, DataOptions options, const Shape& file_input) {
  std::variant<ArraySet, Catalog> found = find_data(path, options);
  if (ArraySet* arrays = std::get_if<ArraySet>(&found)) {
    if (options.crop.tile) reject("'data.tile' needs images and masks in files, not in arrays");
    if (options.task == "detect") reject_lack_of_boxes();
    return finish_set(std::move(*arrays), options);
  }
  const std::string& task = std::get<Catalog>(found).task;
  if (options.task == "segment" && options.crop.crop > 0) {
    reject(
        "'data.crop' would crop the images but not their masks; leave it out, with --set "
        "data.crop=");
  }
  // As `Model::set_task` will, when a classifier takes the data's task.
  const bool adopts_task = options.task.empty() && !options.targets && !task.empty();
  if (drops_crop(task, adopts_task)) options.crop.crop = 0;
  if (task == "detect") options.crop.letterbox = true;
  if (options.input.empty()) options.input = file_input;
  return decode_set(label_files(std::get<Catalog>(std::move(found)), options), options);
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
}

}  // namespace

LoadedData load_data(const fs::path& path, DataOptions options, const Shape& file_input) {
  const std::optional<Model> resumed = take_resumed_model(options);
  if (resumed) options.class_order = resumed->class_names();
  // What a trained classifier took for classes stays that.
  const bool is_classifier = resumed ? resumed->classifies() : !options.classes.empty();
  if (options.task.empty() && !options.targets && is_classifier) options.task = "classify";
  try {
    LoadedData loaded = read(path, options, file_input);
    Dataset& data = loaded.data;
    data.train.class_names = data.validation.class_names = data.test.class_names =
        std::make_shared<std::vector<std::string>>(data.classes);
    if (resumed) data.target_scale = resumed->target_scale();
    if (resumed) data.normalization = resumed->normalization();
    if (options.test_only) return loaded;
    if (options.resume.empty()) check_splits_alike(data, options.floats);
    if (!data.train.has_targets()) note_thin_classes(data);
    return loaded;
  } catch (const Error& failure) {
    // A failure in one file has named it, and so the data.
    const std::string name = printable(path.native());
    const std::string_view message = failure.what();
    const std::string folder = path.has_filename() ? name + "/" : name;
    if (message.starts_with(folder) || message.starts_with(name + ":")) throw;
    fail_in(name, failure);
  }
}

Dataset Dataset::load(const fs::path& path, const DataOptions& options) {
  Dataset data = load_data(path, options).data;
  if (data.test.is_streamed() && !options.crop.tile && !data.test.file(0).empty()) {
    const std::int64_t count = data.train.size() + data.validation.size() + data.test.size();
    data.notes.push_back(
        fmt::format("the images are streamed from their files, to keep within the memory budget; "
                    "they would take {}",
                    format_bytes(count * size_of_images(data.test.inputs).bytes())));
  }
  return data;
}

}  // namespace convolt
