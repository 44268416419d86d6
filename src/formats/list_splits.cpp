// The column of an image list that says which split each row belongs to.

#include <algorithm>

#include "core/text.hpp"
#include "formats/bytes.hpp"
#include "formats/list_label.hpp"
#include "formats/list_table.hpp"

namespace convolt {
namespace {

constexpr std::array<std::string_view, 3> split_headings{"split", "is_valid", "subset"};

std::optional<Split> split_in(const ListTable& table, const CsvRow& row, std::size_t column) {
  if (lower_case(table.header.cell(column)) == "is_valid") {
    const std::optional<double> flag = read_number_or_flag(row.cell(column));
    if (flag == 0 || flag == 1) return flag == 1 ? Split::validation : Split::train;
  }
  return split_named(row.cell(column));
}

/// A class may be called "train", but then no other is called "test".
bool names_splits(const ListTable& table, std::size_t column) {
  std::size_t named = 0;
  std::size_t held_out = 0;
  for (const CsvRow& row : table.examples) {
    const std::optional<Split> split = split_named(row.cell(column));
    named += split.has_value();
    held_out += split.has_value() && split != Split::train;
  }
  return held_out > 0 && 2 * named > table.examples.size();
}

}  // namespace

std::optional<std::size_t> find_split_column(const ListTable& table,
                                             const std::vector<std::size_t>& columns) {
  if (columns.size() < 2) return std::nullopt;
  const std::optional<std::size_t> headed = table.column_headed(split_headings);
  if (std::count(columns.begin(), columns.end(), headed) > 0) return headed;
  const std::optional<std::size_t> label = table.column_headed(label_headings);
  const auto found = std::ranges::find_if(
      columns, [&](std::size_t column) { return column != label && names_splits(table, column); });
  return found == columns.end() ? std::nullopt : std::optional(*found);
}

std::vector<Split> read_splits(const ListTable& table, std::size_t column) {
  std::vector<Split> splits;
  for (const CsvRow& row : table.examples) {
    const std::optional<Split> split = split_in(table, row, column);
    if (!split) {
      reject("line {} has '{}' in column {}, which gives the split; write train, val or test there",
             row.line, printable(row.cell(column)), column + 1);
    }
    splits.push_back(*split);
  }
  return splits;
}

}  // namespace convolt
