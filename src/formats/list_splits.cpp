// The columns of an image list that say which split each row belongs to.

#include <algorithm>

#include "core/text.hpp"
#include "formats/bytes.hpp"
#include "formats/list_label.hpp"
#include "formats/list_table.hpp"

namespace convolt {
namespace {

using Columns = std::vector<std::size_t>;

constexpr std::array<std::string_view, 2> split_headings{"split", "subset"};

std::optional<DataSplit> split_in(std::string_view cell) {
  return lower_case(cell) == "dev" ? DataSplit::validation : split_named(cell);
}

std::optional<bool> flag_in(std::string_view cell) {
  const std::optional<double> value = read_number_or_flag(cell);
  return value == 0 || value == 1 ? std::optional(value == 1) : std::nullopt;
}

bool is_question(const ListTable& table, std::size_t column) {
  const std::string heading = lower_case(table.header.cell(column));
  return heading.starts_with("is_") || heading.starts_with("is ");
}

/// The split that a column such as "is_valid" or "test" says yes or no to.
std::optional<DataSplit> flagged_by(const ListTable& table, std::size_t column) {
  return split_named(table.header.cell(column).substr(is_question(table, column) ? 3 : 0));
}

/// A lone "train" beside "car" is a label, and so is "is_train" beside "is_car", unless another
/// column is headed as the label.
Columns flag_columns(const ListTable& table, const Columns& columns) {
  Columns flags = columns;
  std::erase_if(flags, [&](std::size_t column) {
    const auto has_flag = [&](const CsvRow& row) { return flag_in(row.cell(column)).has_value(); };
    return !flagged_by(table, column) ||
           !(is_question(table, column) || std::ranges::all_of(table.examples, has_flag));
  });
  if (flags.size() != 1) return flags;
  const auto questions =
      std::ranges::count_if(columns, [&](auto column) { return is_question(table, column); });
  const bool is_label = flagged_by(table, flags[0]) == DataSplit::train &&
                        !table.headed_answers() && (!is_question(table, flags[0]) || questions > 1);
  return is_label ? Columns() : flags;
}

std::optional<DataSplit> split_of(const ListTable& table, const CsvRow& row,
                                  const Columns& columns) {
  if (const std::optional<DataSplit> named = split_in(row.cell(columns[0]))) return named;
  std::optional<DataSplit> chosen;
  DataSplit otherwise = DataSplit::train;
  for (const std::size_t column : columns) {
    const std::optional<DataSplit> split = flagged_by(table, column);
    const std::optional<bool> flag = flag_in(row.cell(column));
    if (!split || !flag || (*flag && chosen)) return std::nullopt;
    if (*flag) chosen = split;
    if (split == DataSplit::train) otherwise = DataSplit::test;
  }
  return chosen.value_or(otherwise);
}

/// A class may be called "train", but then no other is called "test".
bool names_splits(const ListTable& table, std::size_t column) {
  std::size_t named = 0;
  std::size_t held_out = 0;
  for (const CsvRow& row : table.examples) {
    const std::optional<DataSplit> split = split_in(row.cell(column));
    named += split.has_value();
    held_out += split.has_value() && split != DataSplit::train;
  }
  return held_out > 0 && 2 * named > table.examples.size();
}

}  // namespace

Columns find_split_columns(const ListTable& table, const Columns& columns) {
  if (columns.size() < 2) return {};
  const std::optional<std::size_t> headed = table.column_headed(split_headings);
  if (headed && std::ranges::count(columns, *headed) > 0) return {*headed};
  if (Columns flags = flag_columns(table, columns); !flags.empty())
    return flags.size() < columns.size() ? flags : Columns();
  const std::optional<std::size_t> label = table.column_headed(label_headings);
  const auto found = std::ranges::find_if(
      columns, [&](std::size_t column) { return column != label && names_splits(table, column); });
  return found == columns.end() ? Columns() : Columns{*found};
}

std::vector<DataSplit> read_splits(const ListTable& table, const Columns& columns) {
  std::vector<DataSplit> splits;
  for (const CsvRow& row : table.examples) {
    const std::optional<DataSplit> split = split_of(table, row, columns);
    if (!split) {
      reject("line {} has '{}' in column {}, which gives the split; write train, val or test there",
             row.line, printable(row.cell(columns[0])), columns[0] + 1);
    }
    splits.push_back(*split);
  }
  return splits;
}

std::size_t drop_unlabelled_test_rows(ListTable& table, const Columns& columns,
                                      const Columns& others) {
  const auto is_test = [&](const CsvRow& row) {
    return split_of(table, row, columns) == DataSplit::test;
  };
  const std::optional<std::size_t> headed = table.headed_answers();
  for (const std::size_t column : headed ? Columns{*headed} : others) {
    const auto has_answer = [&](const CsvRow& row) {
      return is_test(row) && !row.cell(column).empty();
    };
    if (std::ranges::any_of(table.examples, has_answer)) return 0;
  }
  return std::ranges::all_of(table.examples, is_test) ? 0 : std::erase_if(table.examples, is_test);
}

}  // namespace convolt
