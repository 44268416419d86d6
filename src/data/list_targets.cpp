// The targets of the tasks `multilabel` and `regress`, from the entries of a catalog.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/text.hpp"
#include "data/class_order.hpp"
#include "data/file_set.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/limits.hpp"
#include "formats/list_label.hpp"

namespace convolt {
namespace {

/// A folder's name is an image's only tag, or its value.
void read_folder_names(Catalog& catalog, bool are_numbers) {
  if (are_numbers) catalog.columns = {"value"};
  for (const DataSplit split : all_splits) {
    for (Catalog::Entry& entry : catalog.splits[split]) {
      const std::optional<double> number = read_number(entry.class_name);
      if (are_numbers && !number) {
        reject_path(entry.file,
                    "its folder '{}' is no number; the task regress takes a CSV list with a column "
                    "of numbers",
                    printable(entry.class_name));
      }
      if (are_numbers) entry.values = {static_cast<float>(number.value_or(0))};
      entry.tags = {entry.class_name};
    }
  }
}

/// Those of all splits, since a rare one may well be missing from any. Numbers sort as numbers.
std::vector<std::string> all_tags(const Catalog& catalog) {
  std::set<std::string> found;
  for (const DataSplit split : all_splits) {
    for (const Catalog::Entry& entry : catalog.splits[split])
      found.insert(entry.tags.begin(), entry.tags.end());
  }
  if (found.empty()) reject("no image has a label");
  if (found.size() > limits::classes)
    reject("there are {} labels, and the limit is {}", found.size(), limits::classes);
  std::vector<std::string> tags(found.begin(), found.end());
  std::ranges::stable_sort(tags, {}, [](const std::string& tag) {
    return is_whole_number(tag) ? std::stod(tag) : INFINITY;
  });
  return tags;
}

/// For each class, the column that has it. A lone column may go by any name, and classes that are
/// only numbered take the columns as they come.
std::vector<int> columns_for(const std::vector<std::string>& classes,
                             const std::vector<std::string>& columns) {
  if (have_same_names(classes, columns)) return places_in(columns, classes);
  if (classes.size() != columns.size() ||
      (classes.size() > 1 && !are_numerals(classes) && !are_numerals(columns))) {
    reject("the list has the columns {}, but the model gives {}", printable(list_names(columns, 8)),
           printable(list_names(classes, 8)));
  }
  std::vector<int> places(classes.size());
  std::iota(places.begin(), places.end(), 0);
  return places;
}

}  // namespace

void take_targets(Catalog& catalog, const DataOptions& options, FileSet& set) {
  if (catalog.task.empty()) read_folder_names(catalog, set.task == "regress");
  const bool has_tags = catalog.columns.empty();
  set.classes = options.classes;
  if (set.classes.empty()) {
    set.classes = has_tags ? all_tags(catalog) : catalog.columns;
    if (have_same_names(set.classes, options.class_order)) set.classes = options.class_order;
    if (has_tags && set.classes != options.class_order) refuse_near_twins(set.classes);
  }
  const std::vector<int> columns =
      has_tags ? std::vector<int>() : columns_for(set.classes, catalog.columns);
  std::map<std::string, std::size_t> places;
  for (const std::string& name : set.classes) places.emplace(composed(name), places.size());

  for (const DataSplit split : all_splits) {
    LabelledFiles& part = set.splits[split];
    if (catalog.splits[split].empty()) continue;
    part.targets = Tensor({std::ssize(catalog.splits[split]), std::ssize(set.classes)});
    for (Catalog::Entry& entry : catalog.splits[split]) {
      const std::span<float> row =
          part.targets.values().subspan(part.files.size() * places.size(), places.size());
      for (std::size_t i = 0; i < columns.size(); ++i) row[i] = entry.values[columns[i]];
      for (std::size_t i = 0; has_tags && i < entry.tags.size(); ++i) {
        const auto place = places.find(entry.tags[i]);
        if (place == places.end()) {
          reject("the label '{}' of {} isn't one of the model's; {}", printable(entry.tags[i]),
                 printable(entry.file.native()), printable(suggest(entry.tags[i], set.classes)));
        }
        row[place->second] = 1;
      }
      part.files.push_back(std::move(entry.file));
      part.labels.push_back(0);
    }
  }
}

}  // namespace convolt
