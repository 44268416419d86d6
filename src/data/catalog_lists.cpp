#include <algorithm>

#include "data/catalog.hpp"
#include "formats/file.hpp"
#include "formats/image_list.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

/// Backslashes are Windows' separators, unless a file really has one in its name.
fs::path resolve(const fs::path& folder, std::string_view cell) {
  std::string path(cell);
  if (path.find('\\') != std::string::npos && !is_file(folder / path)) {
    std::replace(path.begin(), path.end(), '\\', '/');
  }
  return folder / path;
}

bool is_whole_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return !text.empty() && text.size() < 10 &&
         text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// A column of whole numbers comes out of pandas as "3.0" once it has been through floats.
std::string class_name(std::string label) {
  const std::size_t point = label.find('.');
  if (point != std::string::npos && is_whole_number(label.substr(0, point)) &&
      label.substr(point) == ".0") {
    label.resize(point);
  }
  return label;
}

void add_list(Catalog& catalog, Split split, const fs::path& list_file,
              const DataOptions& options) {
  const fs::path folder = list_file.parent_path();
  const auto exists = [&](std::string_view cell) {
    const fs::path file = resolve(folder, cell);
    return is_file(file) && is_image_file(file);
  };
  const ImageList list = parse_file(
      list_file, [&](std::string_view bytes) { return parse_image_list(bytes, exists); });
  for (const ImageList::Row& row : list.rows) {
    fs::path file = resolve(folder, row.path);
    // A pipe or a device would never finish being read, so it can't even be skipped.
    std::error_code error;
    if (!is_file(file) && (!options.skip_unreadable || fs::is_other(file, error))) {
      reject_path(list_file, "line {}: there is no file '{}'; paths start from the list's folder",
                  row.line, printable(row.path));
    }
    catalog.splits[split].push_back({std::move(file), class_name(row.label)});
  }
  for (const std::string& note : list.notes) {
    catalog.notes.push_back(printable(list_file.filename().native()) + ": " + note);
  }
}

}  // namespace

Folder::Paths find_lists(const Folder& root) {
  Folder::Paths lists;
  for (const fs::path& file : root.files) {
    const std::string extension = lower_case(file.extension().native());
    if (extension == ".csv" || extension == ".tsv") lists.push_back(file);
  }
  return lists;
}

Catalog catalog_lists(const SplitPaths& lists, const DataOptions& options) {
  Catalog catalog{.numbered = true};
  for (const Split split : all_splits) {
    if (!lists[split].empty()) add_list(catalog, split, lists[split], options);
    for (const Catalog::Entry& entry : catalog.splits[split]) {
      catalog.numbered = catalog.numbered && is_whole_number(entry.class_name);
    }
  }
  return catalog;
}

}  // namespace convolt
