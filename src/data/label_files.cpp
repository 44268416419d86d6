#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"
#include "data/file_set.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "formats/list_label.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

using Entries = std::vector<Catalog::Entry>;

/// Those of the first split that there is.
std::vector<std::string> own_classes(const Catalog& catalog) {
  std::set<std::string> names;
  for (const Split split : all_splits) {
    for (const Catalog::Entry& entry : catalog.splits[split]) names.insert(entry.class_name);
    if (!names.empty()) break;
  }
  if (names.size() > limits::classes) {
    reject("there are {} classes, and the limit is {}", names.size(), limits::classes);
  }
  std::vector<std::string> classes(names.begin(), names.end());
  if (catalog.numbered) {
    std::stable_sort(classes.begin(), classes.end(),
                     [](const auto& a, const auto& b) { return std::stoi(a) < std::stoi(b); });
  }
  return classes;
}

/// A name without what a slip of the hand changes: case, full width, spaces and full stops.
std::string gist(std::string_view name) {
  constexpr char32_t full_width_offset = U'Ａ' - U'A';
  std::u32string codes;
  for (char32_t code : to_code_points(name)) {
    if (code >= U'！' && code <= U'～') code -= full_width_offset;
    if (std::u32string_view(U" ._-").find(code) == std::string::npos) codes += code;
  }
  return lower_case(from_code_points(codes));
}

void note_near_twins(const std::vector<std::string>& classes, std::vector<std::string>& notes) {
  std::map<std::string, std::string> by_gist;
  for (const std::string& name : classes) {
    const auto [twin, fresh] = by_gist.emplace(gist(name), name);
    if (fresh) continue;
    notes.push_back(fmt::format("'{}' and '{}' count as two classes", printable(twin->second),
                                printable(name)));
    return;
  }
}

/// Under a loss that takes targets, labels that are all numbers were most likely meant as those.
void check_meant_as_classes(const std::vector<std::string>& classes,
                            std::vector<std::string>& notes) {
  const auto is_number = [](const std::string& name) {
    return name.find_first_not_of("+-0123456789.,eE") == std::string::npos &&
           name.find_first_of("0123456789") != std::string::npos;
  };
  if (!std::ranges::all_of(classes, is_number)) return;
  const char* advice = "targets for 'mse' and 'bce' come from arrays, such as train_y.npy";
  if (const auto odd = std::ranges::find_if_not(classes, is_whole_number); odd != classes.end()) {
    reject("the label {} names no class; {}", *odd, advice);
  }
  notes.push_back(fmt::format("the labels count as {} classes, with an output each; {}",
                              classes.size(), advice));
}

/// Takes the paths out of `entries`.
LabelledFiles label(Entries& entries, const std::vector<std::string>& classes,
                    std::string_view whose) {
  std::map<std::string, int> places;
  for (int i = 0; i < std::ssize(classes); ++i) places.emplace(composed(classes[i]), i);
  LabelledFiles part;
  for (Catalog::Entry& entry : entries) {
    const auto place = places.find(entry.class_name);
    if (place == places.end()) {
      reject("the class '{}' of {} isn't one of {}; {}", printable(entry.class_name),
             printable(entry.file.native()), whose, printable(suggest(entry.class_name, classes)));
    }
    part.files.push_back(std::move(entry.file));
    part.labels.push_back(place->second);
  }
  return part;
}

LabelledFiles select(const LabelledFiles& part, const std::vector<std::int64_t>& indices) {
  LabelledFiles selection;
  for (const std::int64_t index : indices) {
    selection.files.push_back(part.files[index]);
    selection.labels.push_back(part.labels[index]);
  }
  return selection;
}

}  // namespace

FileSet label_files(Catalog catalog, const DataOptions& options) {
  FileSet set;
  set.classes = options.classes;
  set.notes = std::move(catalog.notes);
  if (options.classes.empty()) {
    set.classes = own_classes(catalog);
    if (!catalog.numbered) note_near_twins(set.classes, set.notes);
  }
  // What won't be scored may have classes that the model doesn't know.
  if (options.test_only && !catalog.splits.test.empty()) catalog.splits.validation.clear();
  if (options.test_only && !(catalog.splits.test.empty() && catalog.splits.validation.empty())) {
    catalog.splits.train.clear();
  }
  const char* whose = options.classes.empty() ? "the training split's" : "the model's";
  std::vector<std::string> names;
  if (catalog.splits.test.empty() && catalog.splits.validation.empty()) {
    for (const Catalog::Entry& entry : catalog.splits.train) {
      names.push_back(entry.class_name + '/' + composed(entry.file.filename().native()));
    }
  }
  if (options.targets) check_meant_as_classes(set.classes, set.notes);
  for (const Split split : all_splits) {
    set.splits[split] = label(catalog.splits[split], set.classes, whose);
  }
  assign_roles(set.splits, options, select, set.notes, names);
  return set;
}

}  // namespace convolt
