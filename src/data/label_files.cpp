#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "core/text.hpp"
#include "data/boxes/fit_boxes.hpp"
#include "data/class_order.hpp"
#include "data/file_set.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "formats/list_label.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

using Entries = std::vector<Catalog::Entry>;

using Names = std::vector<std::string>;

std::optional<double> as_number(std::string_view name) {
  double value = 0;
  const auto [end, error] =
      std::from_chars(name.begin(), name.end(), value, std::chars_format::fixed);
  if (error != std::errc() || end != name.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// Those of the first split that there is: numbers in their order, and then the names in theirs.
Names own_classes(const Catalog& catalog) {
  std::set<std::string> names;
  for (const DataSplit split : all_splits) {
    for (const Catalog::Entry& entry : catalog.splits[split]) names.insert(entry.class_name);
    if (!names.empty()) break;
  }
  if (names.size() > limits::classes) {
    reject("there are {} classes, and the limit is {}", names.size(), limits::classes);
  }
  Names classes(names.begin(), names.end());
  std::ranges::stable_sort(
      classes, {}, [](const std::string& name) { return as_number(name).value_or(INFINITY); });
  return classes;
}

/// In a list of numbers, 01 and 1 are one class, which then goes by the plain number.
Names without_padded_twins(const Names& sorted) {
  Names classes;
  for (const std::string& name : sorted) {
    if (!classes.empty() && std::stoi(classes.back()) == std::stoi(name)) {
      classes.back() = std::to_string(std::stoi(name));
    } else {
      classes.push_back(name);
    }
  }
  return classes;
}

/// Gives the numbers of a list the names that classes.txt has for them, counted from 0 or from 1.
void name_numbers(Catalog& catalog) {
  const std::int64_t count = std::ssize(catalog.names);
  std::set<int> numbers;
  for (const DataSplit split : all_splits) {
    for (const Catalog::Entry& entry : catalog.splits[split])
      numbers.insert(std::stoi(entry.class_name));
  }
  const int first = *numbers.rbegin() == count ? 1 : 0;
  if (*numbers.begin() < first || *numbers.rbegin() > count) {
    reject("the labels run from {} to {}, but classes.txt has {} names", *numbers.begin(),
           *numbers.rbegin(), count);
  }
  if (*numbers.begin() > 0 && *numbers.rbegin() < count) {
    reject(
        "the labels run from {} to {}, so the {} names of classes.txt could count from 0 or from "
        "1; write the names in place of the numbers",
        *numbers.begin(), *numbers.rbegin(), count);
  }
  for (const DataSplit split : all_splits) {
    for (Catalog::Entry& entry : catalog.splits[split]) {
      entry.class_name = composed(catalog.names[std::stoi(entry.class_name) - first]);
    }
  }
}

/// The classes to train: the data's own, in the model's order if it has the same ones.
Names classes_to_train(const Catalog& catalog, const Names& order) {
  Names classes = catalog.names.empty() ? own_classes(catalog) : catalog.names;
  if (catalog.numbered && catalog.names.empty() && !have_same_names(classes, order)) {
    classes = without_padded_twins(classes);
  }
  return have_same_names(classes, order) ? order : classes;
}

std::filesystem::path common_folder(const std::filesystem::path& a,
                                    const std::filesystem::path& b) {
  const auto end = std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first;
  return std::accumulate(a.begin(), end, std::filesystem::path(), std::divides());
}

SplitKeys keys_of(const Entries& entries) {
  SplitKeys keys;
  std::map<std::string, int> counts;
  std::filesystem::path root;
  for (const Catalog::Entry& entry : entries) {
    ++counts[keys.by_name.emplace_back(entry.class_name + '/' +
                                       composed(entry.file.filename().native()))];
    const std::filesystem::path folder = entry.file.parent_path();
    root = &entry == entries.data() ? folder : common_folder(root, folder);
  }
  keys.distinct = keys.by_name;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    if (counts[keys.by_name[i]] > 1)
      keys.distinct[i] += '/' + composed(entries[i].file.lexically_relative(root).native());
  }
  return keys;
}

constexpr const char* regress_advice = "to learn them as numbers, add --task regress";

void note_numbers_as_classes(const std::vector<std::string>& classes,
                             std::vector<std::string>& notes) {
  notes.push_back(fmt::format("the labels count as {} classes, with an output each; {}",
                              classes.size(), regress_advice));
}

/// Under a loss that takes targets, labels that are all numbers were most likely meant as those.
void check_meant_as_classes(const std::vector<std::string>& classes,
                            std::vector<std::string>& notes) {
  const auto is_number = [](const std::string& name) {
    return name.find_first_not_of("+-0123456789.,eE") == std::string::npos &&
           name.find_first_of("0123456789") != std::string::npos;
  };
  if (!std::ranges::all_of(classes, is_number)) return;
  if (const auto odd = std::ranges::find_if_not(classes, is_whole_number); odd != classes.end()) {
    reject("the label {} names no class; {}", *odd, regress_advice);
  }
  note_numbers_as_classes(classes, notes);
}

/// Whether a list, and not the names of folders, gives more whole numbers than there are digits.
bool may_be_counts(const std::vector<std::string>& classes, const Entries& entries) {
  return classes.size() > 10 && std::ranges::all_of(classes, is_whole_number) && !entries.empty() &&
         entries[0].file.parent_path().filename() != entries[0].class_name;
}

/// Takes the paths out of `entries`.
LabelledFiles label(Entries& entries, const std::vector<std::string>& classes,
                    std::string_view whose) {
  std::map<std::string, int> places;
  for (int i = 0; i < std::ssize(classes); ++i) places.emplace(composed(classes[i]), i);
  const auto plain = [](const std::string& name) {
    return is_whole_number(name) ? std::to_string(std::stoi(name)) : name;
  };
  for (int i = 0; i < std::ssize(classes); ++i) places.emplace(plain(classes[i]), i);
  LabelledFiles part;
  for (Catalog::Entry& entry : entries) {
    auto place = places.find(entry.class_name);
    if (place == places.end()) place = places.find(plain(entry.class_name));
    if (place == places.end()) {
      reject("the class '{}' of {} isn't one of {}; {}", printable(entry.class_name),
             printable(entry.file.native()), whose, printable(suggest(entry.class_name, classes)));
    }
    part.files.push_back(std::move(entry.file));
    part.labels.push_back(place->second);
  }
  return part;
}

void take_masks(Catalog& catalog, FileSet& set) {
  set.mask_classes = std::move(catalog.mask_classes);
  for (const DataSplit split : all_splits) {
    for (Catalog::Entry& entry : catalog.splits[split]) {
      set.splits[split].files.push_back(std::move(entry.file));
      set.splits[split].labels.push_back(0);
      set.splits[split].masks.push_back(std::move(entry.mask));
    }
  }
}

}  // namespace

void refuse_near_twins(const Names& classes) {
  std::map<std::string, std::string> by_loose_name;
  for (const std::string& name : classes) {
    const auto [twin, fresh] =
        by_loose_name.emplace(as_number(name) ? name : loose_name(name), name);
    if (fresh) continue;
    reject(
        "'{}' and '{}' look like one class in two spellings; spell them alike, or if they are "
        "two, list all classes in the model's 'classes'",
        printable(twin->second), printable(name));
  }
}

FileSet label_files(Catalog catalog, const DataOptions& options) {
  FileSet set;
  set.notes = std::move(catalog.notes);
  auto& splits = catalog.splits;
  if (splits.test.empty() && splits.validation.empty()) set.split_keys = keys_of(splits.train);
  // What won't be scored may have classes that the model doesn't know.
  const auto drop_unscored = [&] {
    if (options.test_only && !splits.test.empty()) splits.validation.clear();
    if (options.test_only && !(splits.test.empty() && splits.validation.empty()))
      splits.train.clear();
  };
  set.task = options.task.empty() || options.task == "classify" ? catalog.task : options.task;
  if (!set.task.empty()) {
    if (!options.classes.empty()) drop_unscored();
    set.task == "segment"  ? take_masks(catalog, set)
    : set.task == "detect" ? take_boxes(catalog, options, set)
                           : take_targets(catalog, options, set);
    return set;
  }
  // A model that knows its classes by their numbers goes on doing so.
  const Names& known = options.classes.empty() ? options.class_order : options.classes;
  const bool keeps_numbers = !known.empty() && std::ranges::all_of(known, is_whole_number);
  if (!catalog.numbered || keeps_numbers) catalog.names.clear();
  if (!catalog.names.empty()) name_numbers(catalog);

  set.classes = options.classes;
  if (options.classes.empty()) {
    set.classes = classes_to_train(catalog, options.class_order);
    if (set.classes != options.class_order && catalog.names.empty()) refuse_near_twins(set.classes);
  }
  drop_unscored();
  if (options.targets) {
    check_meant_as_classes(set.classes, set.notes);
  } else if (options.task.empty() && options.classes.empty() &&
             may_be_counts(set.classes, splits[DataSplit::train])) {
    note_numbers_as_classes(set.classes, set.notes);
  }
  const char* whose = options.classes.empty() ? "the training split's" : "the model's";
  for (const DataSplit split : all_splits)
    set.splits[split] = label(splits[split], set.classes, whose);
  return set;
}

}  // namespace convolt
