// The column of an image list that says which split each row belongs to.

#include <algorithm>

#include "core/text.hpp"
#include "formats/bytes.hpp"
#include "formats/list_table.hpp"

namespace convolt {
namespace {

constexpr std::array<std::string_view, 3> split_headings{"split", "subset", "is_valid"};

std::optional<Split> split_in(const ListTable& table, const CsvRow& row, std::size_t column) {
  if (lower_case(table.header.cell(column)) != "is_valid") return split_named(row.cell(column));
  const std::string flag = lower_case(row.cell(column));
  if (flag == "true" || flag == "1") return Split::validation;
  if (flag == "false" || flag == "0") return Split::train;
  return std::nullopt;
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
  return named == table.examples.size() || (held_out > 0 && 2 * named > table.examples.size());
}

}  // namespace

std::vector<Split> take_splits(const ListTable& table, std::vector<std::size_t>& columns) {
  if (columns.size() < 2) return {};
  const std::optional<std::size_t> label = table.column_headed(label_headings);
  auto column = std::ranges::find_if(
      columns, [&](std::size_t each) { return each != label && names_splits(table, each); });
  if (column == columns.end())
    column = std::find(columns.begin(), columns.end(), table.column_headed(split_headings));
  if (column == columns.end()) return {};

  std::vector<Split> splits;
  for (const CsvRow& row : table.examples) {
    const std::optional<Split> split = split_in(table, row, *column);
    if (!split) {
      reject("line {} has '{}' in column {}, which gives the split; write train, val or test there",
             row.line, printable(row.cell(*column)), *column + 1);
    }
    splits.push_back(*split);
  }
  columns.erase(column);
  return splits;
}

}  // namespace convolt
