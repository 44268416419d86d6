#include "data/array_set.hpp"

#include <algorithm>
#include <map>

#include "core/tensor_type.hpp"
#include "core/text.hpp"
#include "data/batch.hpp"
#include "data/class_order.hpp"
#include "data/masks/read_masks.hpp"
#include "data/originals.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

using Names = std::vector<std::string>;

/// One 255 among the labels 0 to 9 is a mistake, not 246 more classes.
void refuse_stray_label(const ArraySet& set, DataSplit split) {
  const std::vector<int>& labels = set.splits[split].labels;
  const auto highest = std::ranges::max_element(labels);
  int next = set.class_count;
  for (const int label : labels) next = label < *highest ? std::max(next, label) : next;
  if (*highest <= 2 * next + 20) return;
  reject_path(set.label_files[split],
              "the label {} at index {} is far above all others, which end at {}; mend it, or name "
              "all classes in classes.txt",
              *highest, highest - labels.begin(), next);
}

/// Without names, there are as many as the first split's labels or the format call for.
Names own_classes(const ArraySet& set) {
  if (!set.names.empty()) return set.names;
  for (const DataSplit split : all_splits) {
    const std::vector<int>& labels = set.splits[split].labels;
    if (labels.empty()) continue;
    refuse_stray_label(set, split);
    return numerals(std::max(set.class_count, *std::max_element(labels.begin(), labels.end()) + 1));
  }
  return {};
}

void check_range(const ArraySet& set, std::int64_t count) {
  for (const DataSplit split : all_splits) {
    const std::vector<int>& labels = set.splits[split].labels;
    for (std::size_t i = 0; i < labels.size(); ++i) {
      if (labels[i] < count) continue;
      reject_path(set.label_files[split],
                  "the label {} at index {} is out of range: the classes are 0 to {}", labels[i], i,
                  count - 1);
    }
  }
}

/// Makes the labels refer to `classes` by name. If a name isn't among them, returns it and changes
/// nothing. A class without a name is called by its number.
std::optional<std::string> relabel_by_name(ArraySet& set, const Names& classes) {
  std::map<int, int> places;
  for (const DataSplit split : all_splits) {
    for (const int label : set.splits[split].labels) places.try_emplace(label);
  }
  std::map<std::string, int> known;
  for (int i = 0; i < std::ssize(classes); ++i) known.emplace(composed(classes[i]), i);
  for (auto& [label, place] : places) {
    std::string name = set.names.empty() ? std::to_string(label) : set.names[label];
    const auto match = known.find(composed(name));
    if (match == known.end()) return name;
    place = match->second;
  }
  for (const DataSplit split : all_splits) {
    for (int& label : set.splits[split].labels) label = places[label];
  }
  return std::nullopt;
}

/// Names decide where both sides have them. Otherwise a label is a class's number.
void adopt_classes(ArraySet& set, const Names& classes) {
  if (set.names == classes) return;
  const std::optional<std::string> unknown = relabel_by_name(set, classes);
  if (!unknown || set.names.empty()) return;
  if (!are_numerals(classes)) {
    reject("the class '{}' isn't one of the model's; {}", printable(*unknown),
           printable(suggest(*unknown, classes)));
  }
  set.names.clear();
  relabel_by_name(set, classes);
}

void check_alike(const Dataset& splits) {
  const auto describe = [](const Tensor& inputs) {
    return fmt::format("{} of shape {}", is_pixel(inputs.dtype()) ? "pixels" : "floats",
                       to_string(without_batch(inputs.shape())));
  };
  for (const Examples* other : {&splits.validation, &splits.test}) {
    if (splits.train.size() == 0 || other->size() == 0) continue;
    if (describe(splits.train.inputs) == describe(other->inputs)) continue;
    reject(
        "the training examples are {}, but the others are {}; save them alike, or add "
        "--floats pixels if the floats are pixels from 0 to 1",
        describe(splits.train.inputs), describe(other->inputs));
  }
}

/// Throws if only some splits do, or if their targets differ in shape.
bool has_targets(const ArraySet& set) {
  const auto describe = [](const Examples& part) {
    if (!part.has_targets()) return std::string("labels");
    return "targets of shape " + to_string(without_batch(part.targets.shape()));
  };
  const Examples* first = nullptr;
  for (const DataSplit split : all_splits) {
    const Examples& part = set.splits[split];
    if (part.size() == 0) continue;
    if (first == nullptr) first = &part;
    if (describe(part) == describe(*first)) continue;
    reject_path(set.label_files[split], "it holds {}, but another split has {}; save them alike",
                describe(part), describe(*first));
  }
  return first != nullptr && first->has_targets();
}

/// The data's own, in the model's order if it has the same ones. A model file may also name classes
/// that the data only counts; names that came with weights belong to other data.
Names classes_to_train(const ArraySet& set, const DataOptions& options) {
  Names own = own_classes(set);
  const Names& order = options.class_order;
  const bool names_them =
      set.names.empty() && own.size() == order.size() && !inherits_classes(options);
  return names_them || have_same_names(own, order) ? order : own;
}

std::vector<std::string> settle_classes(ArraySet& set, const DataOptions& options) {
  if (!set.names.empty()) check_range(set, std::ssize(set.names));
  Names classes = options.classes.empty() ? classes_to_train(set, options) : options.classes;
  adopt_classes(set, classes);
  check_range(set, std::ssize(classes));
  return classes;
}

/// A crop would move the images against targets that are maps of their size, or of the input's.
void check_crop(const Examples& part, const DataOptions& options) {
  const Shape& targets = part.targets.shape();
  if (options.crop.crop == 0 || targets.size() < 3) return;
  for (const Shape& image : {part.inputs.shape(), options.input}) {
    if (image.size() < 3 || !std::equal(image.end() - 2, image.end(), targets.end() - 2)) continue;
    fail(ErrorCode::invalid_data,
         "'data.crop' would crop the images but not their targets, which are maps of {}; leave it "
         "out, with --set data.crop=",
         to_string(without_batch(targets)));
  }
}

/// Images that would outgrow the budget stay as they are, and are converted batch by batch.
void fit_splits(Dataset& data, const DataOptions& options) {
  const std::int64_t count = data.train.size() + data.validation.size() + data.test.size();
  for (Examples* split : {&data.train, &data.validation, &data.test}) {
    Examples& part = *split;
    part.memory_budget = options.memory_budget;
    const Tensor own = part.inputs;
    if (!needs_fitting(own, options.input, options.crop)) continue;
    check_crop(part, options);
    part.originals = std::make_shared<Originals>(Originals{.images = own, .fit = options.crop});
    // The first alone, which shows that they can be converted, and what they become.
    const Tensor first = fit_batch(own.rows(0, 1), options.input, options.crop);
    part.inputs = fits_budget(count * static_cast<std::int64_t>(first.bytes()), options)
                      ? fit_batch(own, options.input, options.crop)
                      : first.rows(0, 0);
  }
}

}  // namespace

bool is_needed(DataSplit split, const SplitPaths& found, const DataOptions& options) {
  if (found[split].empty()) return false;
  if (!options.test_only || options.classes.empty() || split == DataSplit::test) return true;
  return found.test.empty() && (split == DataSplit::validation || found.validation.empty());
}

LoadedData finish_set(ArraySet set, const DataOptions& options) {
  const bool targets = has_targets(set);
  Dataset coded;
  coded.classes = targets ? set.names : settle_classes(set, options);
  if (targets && options.task == "segment")
    code_mask_arrays(set.splits, set.label_files, options, coded);
  LoadedData loaded =
      assign_roles(std::move(set.splits), {{}, coded.classes}, options, std::move(set.notes));
  Dataset& data = loaded.data;
  data.classes = std::move(coded.classes);
  data.ignored = coded.ignored;
  data.pixels_from_floats = set.pixels_from_floats;
  for (Examples* part : {&data.train, &data.validation, &data.test}) {
    if (targets) part->labels.clear();
  }
  fit_splits(data, options);
  check_alike(data);
  return loaded;
}

}  // namespace convolt
