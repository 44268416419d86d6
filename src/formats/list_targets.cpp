// The columns of an image list that hold numbers, 0 or 1 for each label, or tags.

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "formats/accents.hpp"
#include "formats/bytes.hpp"
#include "formats/list_label.hpp"
#include "formats/list_table.hpp"

namespace convolt {
namespace {

using Columns = std::vector<std::size_t>;

/// How programs write a number that is missing.
bool is_gap(std::string_view cell) {
  return cell.empty() || cell == "-" || is_missing_number(cell) || is_formula_error(cell);
}

/// For the `mark` ',' that is "1,234", but not "0,234".
bool may_have_thousands(std::string_view cell, char mark) {
  if (cell.starts_with('-')) cell.remove_prefix(1);
  const std::size_t place = cell.find(mark);
  return place >= 1 && place <= 3 && cell.size() == place + 4 && cell[0] != '0';
}

class TargetColumns {
 public:
  TargetColumns(const ListTable& table, ImageList& list) : table_(table), list_(list) {}

  /// Those whose cells are mostly numbers, and whose headings don't tell of bookkeeping.
  Columns numeric(Columns columns) const {
    std::erase_if(columns, [&](std::size_t column) {
      const auto filled = count(column, std::not_fn(is_gap));
      return 2 * count(column, [](auto cell) { return read_number_or_flag(cell).has_value(); }) <=
                 filled ||
             (columns.size() > 1 && is_bookkeeping(column));
    });
    return columns;
  }

  /// Those that these names head, if each of them heads one.
  Columns named(const Columns& columns, const std::vector<std::string>& names) const {
    std::set<std::string> wanted;
    for (const std::string& name : names) wanted.insert(composed(name));
    Columns found = columns;
    std::erase_if(found, [&](std::size_t column) { return !wanted.contains(heading(column)); });
    return found.size() == wanted.size() ? found : Columns();
  }

  /// Whether `holds` for every number in them.
  template <class Condition>
  bool all(const Columns& columns, const Condition& holds) const {
    return std::ranges::all_of(columns, [&](std::size_t column) {
      return count(column,
                   [&](auto cell) { return !holds(read_number_or_flag(cell).value_or(0)); }) == 0;
    });
  }

  bool are_binary(const Columns& columns) const {
    return !columns.empty() && all(columns, [](double x) { return x == 0 || x == 1; });
  }

  bool are_one_hot(const Columns& columns) const {
    return columns.size() > 1 && are_binary(columns) &&
           std::ranges::all_of(table_.examples, [&](const CsvRow& row) {
             return std::ranges::count_if(columns, [&](auto column) {
                      return read_number_or_flag(row.cell(column)) == 1;
                    }) == 1;
           });
  }

  Columns read_numbers(const Columns& columns, std::string task) const {
    const bool has_commas =
        std::ranges::any_of(columns, [&](auto column) { return count_with(column, ',') > 0; });
    std::set<std::string> seen;
    for (const std::size_t column : columns) {
      const std::string name = heading(column);
      list_.columns.push_back(name.empty() ? std::to_string(list_.columns.size()) : name);
      if (!seen.insert(list_.columns.back()).second)
        reject("two columns are headed '{}'", printable(name));
      if (has_commas) check_thousands(column);
    }
    const std::size_t width = std::max(table_.header.cells.size(), std::size_t{1} + columns.back());
    for (const CsvRow& row : table_.examples) {
      if (!table_.header.cells.empty() && row.cells.size() > table_.header.cells.size()) {
        reject("line {} has {} cells instead of {}; put in quotes a number that has a comma",
               row.line, row.cells.size(), std::min(width, table_.header.cells.size()));
      }
      ImageList::Row& example = add_row(row);
      for (const std::size_t column : columns)
        example.values.push_back(number_at(row, column, task == "multilabel"));
    }
    list_.task = std::move(task);
    return columns;
  }

  Columns read_one_hot(const Columns& columns) const {
    read_numbers(columns, "");
    for (ImageList::Row& row : list_.rows) {
      row.label = list_.columns[std::ranges::find(row.values, 1) - row.values.begin()];
      row.values.clear();
    }
    list_.columns.clear();
    return columns;
  }

  Columns read_tags(const Columns& columns, const ListHints& hints) const {
    // A list whose rows have one tag each shows no marks, but the model may know its tags.
    const auto is_unknown = [&](std::string_view cell) {
      return !cell.empty() && std::ranges::count(hints.names, read_label(cell)) == 0;
    };
    list_.has_tag_marks =
        hints.has_tag_marks ||
        (count_with(columns[0], ' ') > 0 && count(columns[0], is_unknown) == 0) ||
        columns.size() > 1 ||
        count(columns[0], [&](std::string_view cell) {
          return cell.find_first_of(tag_marks) != std::string_view::npos || cell.starts_with('[');
        }) > 0;
    for (const CsvRow& row : table_.examples) {
      ImageList::Row& example = add_row(row);
      for (const std::size_t column : columns) {
        if (is_formula_error(row.cell(column))) {
          reject("line {} has the spreadsheet error '{}' for its labels", row.line,
                 row.cell(column));
        }
        std::ranges::move(split_tags(row.cell(column), list_.has_tag_marks ? tag_marks : " "),
                          std::back_inserter(example.tags));
      }
    }
    list_.task = "multilabel";
    return columns;
  }

  void refuse_numbered_tags(std::size_t column) const {
    const std::string name = lower_case(heading(column));
    if ((name != "labels" && name != "tags" && name != "classes") || count_with(column, ',') == 0)
      return;
    reject(
        "the commas in the column '{}' could separate labels or mark decimals; add --task "
        "multilabel or --task regress",
        printable(heading(column)));
  }

 private:
  std::string heading(std::size_t column) const { return composed(table_.header.cell(column)); }

  bool is_bookkeeping(std::size_t column) const {
    const std::string name = lower_case(heading(column));
    return name == "id" || name.ends_with("_id") || name.ends_with(" id") || name == "index" ||
           name == "fold" || name == "kfold" || name.starts_with("unnamed:");
  }

  template <class Condition>
  std::int64_t count(std::size_t column, const Condition& holds) const {
    return std::ranges::count_if(table_.examples,
                                 [&](const CsvRow& row) { return holds(row.cell(column)); });
  }

  std::int64_t count_with(std::size_t column, char mark) const {
    return count(column, [mark](auto cell) { return cell.find(mark) != std::string_view::npos; });
  }

  /// In a list whose numbers have commas, a comma or a point parts decimals only if some cell of
  /// its column shows that it does.
  void check_thousands(std::size_t column) const {
    for (const char mark : {',', '.'}) {
      const char other = mark == ',' ? '.' : ',';
      const auto is_doubtful = [mark](auto cell) { return may_have_thousands(cell, mark); };
      const std::int64_t doubtful = count(column, is_doubtful);
      if (doubtful == 0 || (doubtful < count_with(column, mark) && count_with(column, other) == 0))
        continue;
      const CsvRow& row = *std::ranges::find_if(
          table_.examples, [&](const CsvRow& each) { return is_doubtful(each.cell(column)); });
      reject(
          "line {} has '{}', whose {} could part thousands or decimals; save the numbers with a "
          "decimal point and nothing between the thousands",
          row.line, printable(row.cell(column)), mark == ',' ? "comma" : "point");
    }
  }

  ImageList::Row& add_row(const CsvRow& row) const {
    if (row.cell(table_.path_column).empty()) reject("line {} has no path", row.line);
    return list_.rows.emplace_back(
        ImageList::Row{row.line, std::string(row.cell(table_.path_column))});
  }

  float number_at(const CsvRow& row, std::size_t column, bool is_share) const {
    const std::optional<double> value = read_number_or_flag(row.cell(column));
    if (value && (!is_share || (*value >= 0 && *value <= 1))) return static_cast<float>(*value);
    const std::string name = heading(column);
    reject("line {} has {} in column {}; expected {}", row.line,
           row.cell(column).empty() ? "nothing" : "'" + printable(row.cell(column)) + "'",
           name.empty() ? std::to_string(column + 1) : "'" + printable(name) + "'",
           is_share ? "0 or 1" : "a number");
  }

  const ListTable& table_;
  ImageList& list_;
};

/// The column of tags, and those into which a separator that wasn't in quotes has spilt them.
Columns tag_columns(const ListTable& table, const Columns& columns) {
  std::optional<std::size_t> first = table.headed_answers();
  if (!first && !columns.empty()) first = columns[0];
  if (!first) reject("no row has a label beside its path");
  Columns found{*first};
  const std::size_t headings = table.header.cells.size();
  for (const std::size_t column : columns) {
    if (column > *first && *first + 1 >= headings) found.push_back(column);
  }
  if (found[0] == columns[0] && found.size() < columns.size() && !table.headed_answers()) {
    reject("several columns could hold the labels; head theirs 'labels'");
  }
  return found;
}

bool is_whole(double x) { return x == std::floor(x); }

}  // namespace

Columns read_list_targets(const ListTable& table, const Columns& columns, const ListHints& hints,
                          ImageList& list) {
  const TargetColumns reader(table, list);
  const std::optional<std::size_t> headed = table.column_headed(label_headings);
  const Columns named = hints.task == "classify" ? Columns() : reader.named(columns, hints.names);
  const Columns numeric =
      !named.empty() ? named : reader.numeric(headed ? Columns{*headed} : columns);
  if (hints.task == "regress") {
    const Columns found = numeric.empty() ? reader.numeric(columns) : numeric;
    if (found.empty())
      reject("no column holds numbers, which the task regress needs; write them without a unit");
    return reader.read_numbers(found, hints.task);
  }
  if (hints.task == "multilabel") {
    Columns binary = !named.empty() ? named : reader.numeric(columns);
    const auto is_share = [](double x) { return x >= 0 && x <= 1; };
    const bool has_flags = std::ranges::any_of(
        binary, [&](std::size_t column) { return reader.all({column}, is_share); });
    if (has_flags && (!headed || binary == Columns{*headed} || !named.empty()))
      return reader.read_numbers(binary, hints.task);
    if (columns.empty()) reject("no row has a label beside its path");
    return reader.read_tags(tag_columns(table, columns), hints);
  }
  if (hints.task == "classify" || numeric.empty())
    return !headed && reader.are_one_hot(numeric) ? reader.read_one_hot(numeric) : Columns();

  // Without headings, nothing tells several columns from a label that holds the separator.
  const bool is_clear =
      headed || columns.size() == 1 ||
      std::ranges::none_of(columns, [&](auto column) { return table.header.cell(column).empty(); });
  const std::string first_label = read_label(table.examples[0].cell(numeric[0]));
  const bool are_classes = numeric.size() == 1 && std::ranges::count(hints.names, first_label) > 0;
  if (!is_clear || are_classes) return {};
  if (numeric.size() > 1 && reader.are_binary(numeric)) {
    if (!reader.are_one_hot(numeric)) return reader.read_numbers(numeric, "multilabel");
    reject(
        "every row has a 1 in just one of its {} columns, so they could be classes or labels; add "
        "--task classify or --task multilabel",
        numeric.size());
  }
  const bool has_text = !headed && named.empty() && numeric.size() == 1 && columns.size() > 1;
  if (has_text) return {};
  if (!reader.all(numeric, is_whole)) {
    if (named.empty() && numeric.size() == 1) reader.refuse_numbered_tags(numeric[0]);
    return reader.read_numbers(numeric, "regress");
  }
  if (numeric.size() == 1) return {};
  reject(
      "the list has {} columns of whole numbers; to learn them as numbers, add --task regress, or "
      "head the column of the classes 'label'",
      numeric.size());
}

}  // namespace convolt
