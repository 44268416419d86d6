#include "formats/image_list.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "core/text.hpp"
#include "formats/bytes.hpp"
#include "formats/csv.hpp"
#include "formats/image/decode.hpp"
#include "formats/list_label.hpp"
#include "formats/list_table.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {
namespace {

using Rows = std::span<const CsvRow>;

/// The column in which `row` names an image: one that exists, or else one with an image's name.
std::optional<std::size_t> find_path(const CsvRow& row, const ImageFinder& exists) {
  auto cell = std::find_if(row.cells.begin(), row.cells.end(), exists);
  if (cell == row.cells.end()) cell = std::find_if(row.cells.begin(), cell, has_image_extension);
  if (cell == row.cells.end()) return std::nullopt;
  return cell - row.cells.begin();
}

/// How many of the first rows come apart into an image and something else.
int count_examples(std::string_view text, char separator, const ImageFinder& exists) {
  int count = 0;
  try {
    CsvReader reader(text, separator);
    for (int i = 0; i < 100; ++i) {
      const std::optional<CsvRow> row = reader.next();
      if (!row) break;
      count += row->cells.size() > 1 && find_path(*row, exists);
    }
  } catch (const Error&) {
    return count;  // If this is the right separator, reading in earnest will say what is wrong.
  }
  return count;
}

/// Counting separators isn't enough, as names and titles hold them too.
char find_separator(std::string_view text, const ImageFinder& exists) {
  char best = ',';
  int most = 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    if (const int count = count_examples(text, separator, exists); count > most) {
      best = separator;
      most = count;
    }
  }
  return best;
}

std::size_t filled_cells(const CsvRow& row) {
  return row.cells.size() - std::count(row.cells.begin(), row.cells.end(), "");
}

ListTable read_table(std::string_view text, const ImageFinder& exists) {
  ListTable table;
  CsvReader reader(text, find_separator(text, exists));
  while (std::optional<CsvRow> row = reader.next()) {
    const bool comment =
        row->cell(0).starts_with('#') &&
        (table.examples.empty() ? !find_path(*row, exists) : !exists(row->cell(table.path_column)));
    if (!table.examples.empty()) {
      if (row->cells == table.header.cells) continue;  // Lists that were joined.
      (comment ? table.captions : table.examples).push_back(std::move(*row));
    } else if (const auto column = find_path(*row, exists); column && !comment) {
      table.path_column = *column;
      table.examples.push_back(std::move(*row));
    } else if (row->cells.size() > 1) {
      if (!table.header.cells.empty()) table.captions.push_back(std::move(table.header));
      table.header = std::move(*row);
    } else {
      table.captions.push_back(std::move(*row));
    }
  }
  while (table.examples.size() > 1 && filled_cells(table.examples.back()) == 1 &&
         !find_path(table.examples.back(), exists) &&
         table.examples.back().cell(table.path_column).find(' ') != std::string_view::npos) {
    table.captions.push_back(std::move(table.examples.back()));
    table.examples.pop_back();
  }
  return table;
}

bool has_repeats(Rows rows, std::size_t column) {
  std::set<std::string_view> seen;
  return std::ranges::any_of(
      rows, [&](const CsvRow& row) { return !seen.insert(row.cell(column)).second; });
}

/// Where images are called 1.png, 2.png and so on, a label or a row's number passes for an id too.
std::size_t find_id_column(const ListTable& table, const ImageFinder& exists) {
  const CsvRow& first = table.examples[0];
  const auto heading = [&](std::size_t column) { return lower_case(table.header.cell(column)); };
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < first.cells.size(); ++column) {
    if (has_image_extension(first.cell(column))) return column;
    if (exists(first.cell(column)) && std::ranges::count(label_headings, heading(column)) == 0) {
      columns.push_back(column);
    }
  }
  const auto prefer = [&](const auto& holds) {
    if (std::ranges::any_of(columns, holds)) std::erase_if(columns, std::not_fn(holds));
  };
  prefer([&](std::size_t column) { return !has_repeats(table.examples, column); });
  prefer([&](std::size_t column) { return !heading(column).empty(); });
  prefer([&](std::size_t column) {
    const std::string name = heading(column);
    return name.ends_with("id") || name.starts_with("im") || name.starts_with("file");
  });
  if (columns.empty()) reject("line {} names no image that exists", first.line);
  if (columns.size() > 1) {
    reject("line {} has several cells that could name an image; head the images' column 'id'",
           first.line);
  }
  return columns[0];
}

/// Whether the first column is an index. That of pandas has no heading, and has gaps or another
/// order once its rows have been filtered or shuffled.
bool has_row_numbers(const ListTable& table) {
  const auto has_number = [](const CsvRow& row) { return is_whole_number(row.cell(0)); };
  const bool lacks_heading = table.header.cells.size() > 2 && table.header.cell(0).empty() &&
                             !table.header.cells.back().empty();
  return table.numbers_rows(0) ||
         (lacks_heading && std::ranges::all_of(table.examples, has_number));
}

/// The columns, other than the paths', in which any example has something.
std::vector<std::size_t> other_columns(const ListTable& table) {
  std::vector<bool> filled;
  for (const CsvRow& row : table.examples) {
    filled.resize(std::max(filled.size(), row.cells.size()));
    for (std::size_t i = 0; i < row.cells.size(); ++i) {
      if (!row.cells[i].empty()) filled[i] = true;
    }
  }
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < filled.size(); ++i) {
    if (filled[i] && i != table.path_column) columns.push_back(i);
  }
  if (columns.size() > 1 && columns[0] == 0 && has_row_numbers(table))
    columns.erase(columns.begin());
  return columns;
}

std::size_t find_label_column(const ListTable& table, const std::vector<std::size_t>& columns) {
  if (const std::optional<std::size_t> headed = table.column_headed(label_headings)) return *headed;
  if (columns.size() == 1) return columns[0];
  if (columns.empty()) {
    reject("line {} has no label; separate the path and the label by a comma, semicolon or tab",
           table.examples[0].line);
  }
  const auto widest =
      std::find_if(table.examples.begin(), table.examples.end(),
                   [&](const CsvRow& row) { return row.cells.size() > columns[1]; });
  reject(
      "line {} has more than a path and a label; head the labels' column 'label' or add --task "
      "regress for numbers, and put in quotes any cell that holds the separator",
      widest->line);
}

/// Whether the table has nothing but what the training list has beside its labels.
bool lacks_labels(const ListTable& table, const ImageList& training) {
  const auto is_shared = [&](std::string_view heading) {
    return std::ranges::count(training.other_headings, heading) > 0;
  };
  if (table.examples.empty()) {  // Its images needn't have been downloaded.
    return table.header.cells.empty() && !table.captions.empty() &&
           is_shared(table.captions[0].cell(0));
  }
  return std::ranges::all_of(other_columns(table), [&](std::size_t column) {
    const std::string_view heading = table.header.cell(column);
    if (!heading.empty()) return is_shared(heading);
    return column == 0 && !table.header.cells.empty() && table.numbers_rows(0);
  });
}

ImageList::Row read_example(const ListTable& table, const CsvRow& row, std::size_t label_column) {
  const std::string_view path = row.cell(table.path_column);
  const std::string_view label = row.cell(label_column);
  if (path.empty()) reject("line {} has no path", row.line);
  if (label.empty()) {
    reject(
        "line {} has no label for '{}'{}", row.line, printable(path),
        table.column_headed(tag_headings) ? "; for any number of tags, add --task multilabel" : "");
  }
  if (label.find('\n') != std::string_view::npos) {
    reject("line {} has a label that runs over several lines; is a quote missing?", row.line);
  }
  if (is_formula_error(label)) {
    reject("line {} has the spreadsheet error '{}' for its label", row.line, label);
  }
  const std::size_t width = std::max(table.header.cells.size(), table.examples[0].cells.size());
  if (row.cells.size() > width && label_column + 1 == width) {
    reject("line {} has {} cells instead of {}; put in quotes any cell that holds the separator",
           row.line, row.cells.size(), width);
  }
  return {row.line, std::string(path), read_label(label)};
}

/// A first example whose path is mistyped looks like a header, but for its label.
void check_header(const ListTable& table, const ImageList& list, std::size_t label_column) {
  const std::string name = read_label(table.header.cell(label_column));
  if (std::any_of(list.rows.begin(), list.rows.end(),
                  [&](const ImageList::Row& row) { return row.label == name; })) {
    reject("line {} has the label '{}', but '{}' is not an image", table.header.line,
           printable(name), printable(table.header.cell(table.path_column)));
  }
}

/// Whether all labels are numbers. If they are but for "NaN" or the like, that is no class.
bool check_numbers(const std::vector<ImageList::Row>& rows) {
  const ImageList::Row* gap = nullptr;
  for (const ImageList::Row& row : rows) {
    if (is_whole_number(row.label)) continue;
    if (!is_missing_number(row.label)) return false;
    if (gap == nullptr) gap = &row;
  }
  if (gap == nullptr) return true;
  reject("line {} has '{}' in place of a class's number; fill it in, or remove the line", gap->line,
         gap->label);
}

std::vector<std::string> notes_on(const ListTable& table, const std::vector<std::size_t>& unused) {
  std::vector<std::string> lines;
  std::vector<std::string> columns;
  lines.reserve(table.captions.size());
  for (const CsvRow& row : table.captions) lines.push_back(std::to_string(row.line));
  for (const std::size_t column : unused) {
    if (!table.header.cell(column).empty()) columns.push_back(printable(table.header.cell(column)));
  }
  std::vector<std::string> notes;
  if (!lines.empty()) {
    notes.push_back("skipped lines without an example: " + list_names(lines, 8));
  }
  if (!columns.empty()) notes.push_back("skipped columns: " + list_names(columns, 8));
  return notes;
}

}  // namespace

ImageList parse_image_list(std::string_view bytes, const ImageFinder& exists,
                           const ListHints& hints) {
  if (bytes.starts_with("PK\x03\x04")) reject("this is a workbook or an archive; save it as CSV");
  ListTable table = read_table(decode_text(bytes), exists);
  if (!table.examples.empty() && !has_image_extension(table.examples[0].cell(table.path_column))) {
    table.path_column = find_id_column(table, exists);
  }
  if (hints.training != nullptr && lacks_labels(table, *hints.training)) {
    return {.notes = {"it has no labels, so it isn't used"}};
  }
  if (table.examples.empty()) {
    reject("no row names an image; expected a path and a label a row, such as cats/1.jpg,cat");
  }
  std::vector<std::size_t> columns = other_columns(table);
  ImageList list;
  const std::vector<std::size_t> split_columns = find_split_columns(table, columns);
  for (const std::size_t column : split_columns) std::erase(columns, column);
  const bool has_splits = !split_columns.empty() && hints.reads_splits;
  const std::size_t unlabelled =
      has_splits ? drop_unlabelled_test_rows(table, split_columns, columns) : 0;
  std::vector<std::size_t> used = read_list_targets(table, columns, hints, list);
  const bool has_targets = !used.empty();
  if (!has_targets) used = {find_label_column(table, columns)};
  std::erase_if(columns, [&](std::size_t column) { return std::ranges::count(used, column) > 0; });
  if (!hints.reads_splits)
    columns.insert(columns.end(), split_columns.begin(), split_columns.end());
  list.notes = notes_on(table, columns);
  if (unlabelled > 0) list.notes.emplace_back("its test rows have no labels, so they aren't used");
  if (has_splits) {
    list.splits = read_splits(table, split_columns);
    const auto count = [&](DataSplit split) { return std::ranges::count(list.splits, split); };
    list.notes.push_back(fmt::format("column {} gives the splits: {} train, {} val and {} test",
                                     split_columns[0] + 1, count(DataSplit::train),
                                     count(DataSplit::validation), count(DataSplit::test)));
  }
  for (std::size_t column = 0; column < table.header.cells.size(); ++column) {
    if (std::ranges::count(used, column) == 0)
      list.other_headings.push_back(table.header.cells[column]);
  }
  if (has_targets) return list;
  const std::size_t label_column = used[0];
  for (const CsvRow& row : table.examples) {
    list.rows.push_back(read_example(table, row, label_column));
  }
  check_header(table, list, label_column);
  if (hints.task.empty())
    refuse_doubtful_labels(list.rows, hints.names, table.header.cell(label_column));
  list.numbered = check_numbers(list.rows);
  return list;
}

}  // namespace convolt
