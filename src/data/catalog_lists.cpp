#include <algorithm>
#include <map>
#include <utility>

#include "core/parallel.hpp"
#include "core/text.hpp"
#include "data/catalog.hpp"
#include "data/class_names.hpp"
#include "data/class_order.hpp"
#include "data/image_index.hpp"
#include "data/training_record.hpp"
#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/file.hpp"
#include "formats/image_list.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

namespace fs = std::filesystem;

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

/// The entry of `folder` with this name, however either spells its accents.
fs::path find_entry(const fs::path& folder, const std::string& name) {
  std::error_code error;
  for (const std::string& spelling : {name, composed(name), decomposed(name)}) {
    if (fs::exists(folder / spelling, error)) return folder / spelling;
  }
  return folder / name;
}

/// Backslashes are Windows' separators, unless a file really has one in its name.
fs::path resolve(const fs::path& folder, std::string_view cell) {
  fs::path file = folder / cell;
  if (is_file(file)) return file;
  std::string path(cell);
  std::replace(path.begin(), path.end(), '\\', '/');
  file = folder;
  for (const fs::path& part : fs::path(path)) file = find_entry(file, part.native());
  return file;
}

/// A list, and the way to its images: by their paths, or if none is there, by an index.
struct List {
  List(const fs::path& file, DataSplit split, const ListHints& hints) : folder(file.parent_path()) {
    parse_file(file, [&](std::string_view bytes) {
      parse(bytes, split, hints);
      if (encoding_of(bytes) == encodings::windows_1252) {
        table.notes.emplace_back("read as Windows-1252; if names look wrong, save it as UTF-8");
      }
    });
  }

  void parse(std::string_view bytes, DataSplit split, const ListHints& hints) {
    bool has_paths = false;
    try {
      table = parse_image_list(
          bytes,
          [&](std::string_view cell) {
            const fs::path file = resolve(folder, cell);
            const bool exists = is_file(file) && is_image_file(file);
            has_paths = has_paths || exists;
            return exists;
          },
          hints);
    } catch (const Error&) {
      if (has_paths) throw;
    }
    const auto is_there = [&](const ImageList::Row& row) {
      return is_file(resolve(folder, row.path));
    };
    if (has_paths || (!table.rows.empty() && is_there(table.rows.back()))) return;
    index.emplace(folder, split);
    parse_ids(bytes, hints);
  }

  /// Spreadsheets drop the zeros before an id. Ids are first taken as they are written, since
  /// labels and row numbers would pass for ids without their zeros too.
  void parse_ids(std::string_view bytes, const ListHints& hints) {
    const auto is_exact = [&](std::string_view cell) {
      const bool exists = !index->find(cell).empty();
      has_zeros = has_zeros || (exists && cell.size() > 1 && cell.starts_with('0'));
      return exists;
    };
    try {
      table = parse_image_list(bytes, is_exact, hints);
    } catch (const Error&) {
      if (has_zeros) throw;
      table = parse_image_list(
          bytes, [&](std::string_view cell) { return !look_up(cell).empty(); }, hints);
    }
  }

  Folder::Paths look_up(std::string_view cell) const {
    if (!index) return {};
    Folder::Paths found = index->find(cell);
    return found.empty() && !has_zeros ? index->find_padded(cell) : found;
  }

  fs::path file_of(const ImageList::Row& row) const {
    const Folder::Paths found = look_up(row.path);
    if (found.size() > 1) {
      reject("line {}: '{}' could be {} or {}; give its path from the list's folder", row.line,
             printable(row.path), printable(found[0].native()), printable(found[1].native()));
    }
    return found.empty() ? resolve(folder, row.path) : found[0];
  }

  fs::path folder;
  ImageList table;
  std::optional<ImageIndex> index;
  bool has_zeros = false;  ///< An id was found with its leading zeros, so none were dropped.
};

std::string describe_columns(const std::vector<std::string>& columns) {
  return columns.empty() ? "tags" : "the columns " + printable(list_names(columns, 8));
}

ImageList add_list(Catalog& catalog, DataSplit split, const fs::path& list_file,
                   const ListHints& hints, const DataOptions& options) {
  List found(list_file, split, hints);
  const ImageList& list = found.table;
  std::vector<Catalog::Entry> entries(list.rows.size());
  const bool is_first =
      std::ranges::all_of(all_splits, [&](DataSplit each) { return catalog.splits[each].empty(); });
  if (is_first) {
    catalog.task = list.task;
    catalog.columns = list.columns;
  } else if (!list.rows.empty() && !have_same_names(catalog.columns, list.columns)) {
    reject_path(list_file, "it has {}, but another list has {}", describe_columns(list.columns),
                describe_columns(catalog.columns));
  }
  const std::vector<int> columns =
      list.rows.empty() ? std::vector<int>() : places_in(list.columns, catalog.columns);
  run_tasks(std::ssize(entries), [&](std::int64_t i) {
    const ImageList::Row& row = list.rows[i];
    entries[i] = {in_file(list_file, [&] { return found.file_of(row); }), row.label, {}, row.tags};
    for (const int column : columns) entries[i].values.push_back(row.values[column]);
    // A pipe or a device would never finish being read, so it can't even be skipped.
    std::error_code error;
    const fs::file_status status = fs::status(entries[i].file, error);
    if (!is_regular_file(status) && (!options.skip_unreadable || is_other(status))) {
      reject_path(list_file, "line {}: there is no file '{}'; paths start from the list's folder",
                  row.line, printable(row.path));
    }
  });
  for (std::size_t i = 0; i < entries.size(); ++i) {
    catalog.splits[list.splits.empty() ? split : list.splits[i]].push_back(std::move(entries[i]));
  }
  catalog.numbered = catalog.numbered && (list.numbered || list.rows.empty());
  for (const std::string& note : list.notes) {
    catalog.notes.push_back(printable(list_file.filename().native()) + ": " + note);
  }
  return std::move(found.table);
}

/// For the only list of a set, if its images all lie in folders such as train/ and test/.
void split_by_folders(const fs::path& list, Catalog& catalog) {
  Splits<std::vector<Catalog::Entry>> found;
  for (const Catalog::Entry& entry : catalog.splits.train) {
    std::optional<DataSplit> split;
    for (const fs::path& folder : entry.file.parent_path().lexically_relative(list.parent_path())) {
      if (!split) split = split_named(folder.native());
    }
    if (!split) return;
    found[*split].push_back(entry);
  }
  if (found.train.empty() || found.train.size() == catalog.splits.train.size()) return;
  catalog.notes.push_back(
      fmt::format("{}: the images' folders give the splits: {} train, {} val and {} test",
                  printable(list.filename().native()), found.train.size(), found.validation.size(),
                  found.test.size()));
  catalog.splits = std::move(found);
}

/// A list may have a row for each of an image's tags.
void merge_tags(std::vector<Catalog::Entry>& entries) {
  std::map<fs::path, std::size_t> places;
  for (Catalog::Entry& entry : std::exchange(entries, {})) {
    const auto [place, is_new] = places.try_emplace(entry.file.lexically_normal(), entries.size());
    if (is_new) {
      entries.push_back(std::move(entry));
    } else {
      std::ranges::move(entry.tags, std::back_inserter(entries[place->second].tags));
    }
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
  std::optional<ImageList> training;
  ListHints hints{options.task, options.classes.empty() ? options.class_order : options.classes};
  if (inherits_classes(options) && options.provenance->gets_fresh_head) hints.names.clear();
  for (const DataSplit split : all_splits) {
    if (lists[split].empty()) continue;
    hints.reads_splits = split == DataSplit::train && !was_read_as_one_split(options);
    hints.training = training && split == DataSplit::test ? &*training : nullptr;
    ImageList list = add_list(catalog, split, lists[split], hints, options);
    // The first list decides for the others.
    hints.task = catalog.task.empty() ? "classify" : catalog.task;
    if (!catalog.columns.empty()) hints.names = catalog.columns;
    hints.has_tag_marks = list.has_tag_marks;
    if (hints.reads_splits && list.splits.empty() && lists.validation.empty() &&
        lists.test.empty() && !split_mentioned(lists.train.stem().native()))
      split_by_folders(lists.train, catalog);
    if (split == DataSplit::train) training = std::move(list);
    if (catalog.numbered && catalog.names.empty()) {
      const fs::path folder = lists[split].parent_path();
      catalog.names =
          read_class_names(Folder(folder.empty() ? "." : folder).file_named("classes.txt"));
    }
  }
  if (catalog.task == "multilabel" && catalog.columns.empty()) {
    for (const DataSplit split : all_splits) merge_tags(catalog.splits[split]);
  }
  return catalog;
}

}  // namespace convolt
