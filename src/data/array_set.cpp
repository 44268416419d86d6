#include "data/array_set.hpp"

#include <algorithm>
#include <cstring>
#include <map>

#include "core/tensor_type.hpp"
#include "core/text.hpp"
#include "data/batch.hpp"
#include "data/originals.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"

namespace convolt {
namespace {

using Names = std::vector<std::string>;

Names numerals(std::int64_t count) {
  Names names;
  while (std::ssize(names) < count) names.push_back(std::to_string(names.size()));
  return names;
}

/// One 255 among the labels 0 to 9 is a mistake, not 246 more classes.
void refuse_stray_label(const ArraySet& set, Split split) {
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
  for (const Split split : all_splits) {
    const std::vector<int>& labels = set.splits[split].labels;
    if (labels.empty()) continue;
    refuse_stray_label(set, split);
    return numerals(std::max(set.class_count, *std::max_element(labels.begin(), labels.end()) + 1));
  }
  return {};
}

void check_range(const ArraySet& set, std::int64_t count) {
  for (const Split split : all_splits) {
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
  for (const Split split : all_splits) {
    for (const int label : set.splits[split].labels) places.try_emplace(label);
  }
  std::map<std::string_view, int> known;
  for (int i = 0; i < std::ssize(classes); ++i) known.emplace(classes[i], i);
  for (auto& [label, place] : places) {
    std::string name = set.names.empty() ? std::to_string(label) : set.names[label];
    const auto match = known.find(name);
    if (match == known.end()) return name;
    place = match->second;
  }
  for (const Split split : all_splits) {
    for (int& label : set.splits[split].labels) label = places[label];
  }
  return std::nullopt;
}

/// Names decide where both sides have them. Otherwise a label is a place in the model's list.
void adopt_classes(ArraySet& set, const Names& classes) {
  if (set.names == classes) return;
  const std::optional<std::string> unknown = relabel_by_name(set, classes);
  if (unknown && !set.names.empty() && classes != numerals(std::ssize(classes))) {
    reject("the class '{}' isn't one of the model's; {}", printable(*unknown),
           printable(suggest(*unknown, classes)));
  }
}

void check_alike(const Splits<Examples>& splits) {
  const auto describe = [](const Tensor& inputs) {
    return fmt::format("{} of shape {}", inputs.dtype() == DType::u8 ? "8-bit images" : "floats",
                       to_string(without_batch(inputs.shape())));
  };
  for (const Examples* other : {&splits.validation, &splits.test}) {
    if (splits.train.size() == 0 || other->size() == 0) continue;
    if (describe(splits.train.inputs) == describe(other->inputs)) continue;
    reject("the training examples are {}, but the others are {}; save them alike",
           describe(splits.train.inputs), describe(other->inputs));
  }
}

Tensor select_rows(const Tensor& all, const std::vector<std::int64_t>& indices) {
  Tensor rows(with_batch(std::ssize(indices), without_batch(all.shape())), all.dtype(),
              all.layout());
  for (std::int64_t i = 0; i < std::ssize(indices); ++i) {
    const Tensor row = all.rows(indices[i], 1);
    std::memcpy(rows.rows(i, 1).data(), row.data(), row.bytes());
  }
  return rows;
}

Examples select(const Examples& part, const std::vector<std::int64_t>& indices) {
  Examples selection{select_rows(part.inputs, indices)};
  for (const std::int64_t index : indices) selection.labels.push_back(part.labels[index]);
  if (part.has_targets()) selection.targets = select_rows(part.targets, indices);
  return selection;
}

/// Throws if only some splits do, or if their targets differ in shape.
bool has_targets(const ArraySet& set) {
  const auto describe = [](const Examples& part) {
    if (!part.has_targets()) return std::string("labels");
    return "targets of shape " + to_string(without_batch(part.targets.shape()));
  };
  const Examples* first = nullptr;
  for (const Split split : all_splits) {
    const Examples& part = set.splits[split];
    if (part.size() == 0) continue;
    if (first == nullptr) first = &part;
    if (describe(part) == describe(*first)) continue;
    reject_path(set.label_files[split], "it holds {}, but another split has {}; save them alike",
                describe(part), describe(*first));
  }
  return first != nullptr && first->has_targets();
}

std::vector<std::string> settle_classes(ArraySet& set, const DataOptions& options) {
  if (!set.names.empty()) check_range(set, std::ssize(set.names));
  Names classes = options.classes.empty() ? own_classes(set) : options.classes;
  if (!options.classes.empty()) adopt_classes(set, options.classes);
  check_range(set, std::ssize(classes));
  return classes;
}

/// Images that would outgrow the budget stay as they are, and are converted batch by batch.
void fit_splits(Splits<Examples>& splits, const DataOptions& options) {
  const std::int64_t count = splits.train.size() + splits.validation.size() + splits.test.size();
  for (const Split split : all_splits) {
    Examples& part = splits[split];
    part.memory_budget = options.memory_budget;
    const Tensor own = part.inputs;
    if (!needs_fitting(own, options.input, options.crop)) continue;
    part.originals = std::make_shared<Originals>(Originals{.images = own, .crop = options.crop});
    // The first alone, which shows that they can be converted, and what they become.
    const Tensor first = fit_batch(own.rows(0, 1), options.input, options.crop);
    part.inputs = fits_budget(count * first.size(), options)
                      ? fit_batch(own, options.input, options.crop)
                      : first.rows(0, 0);
  }
}

}  // namespace

bool is_needed(Split split, const SplitPaths& found, const DataOptions& options) {
  if (found[split].empty()) return false;
  if (!options.test_only || options.classes.empty() || split == Split::test) return true;
  return found.test.empty() && (split == Split::validation || found.validation.empty());
}

Dataset finish_set(ArraySet set, const DataOptions& options) {
  const bool targets = has_targets(set);
  Dataset data;
  data.notes = std::move(set.notes);
  data.classes = targets ? set.names : settle_classes(set, options);
  assign_roles(set.splits, options, select, data.notes);
  for (const Split split : all_splits) {
    if (targets) set.splits[split].labels.clear();
  }
  fit_splits(set.splits, options);
  check_alike(set.splits);
  data.train = std::move(set.splits.train);
  data.validation = std::move(set.splits.validation);
  data.test = std::move(set.splits.test);
  return data;
}

}  // namespace convolt
