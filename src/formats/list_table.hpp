#pragma once

#include <array>
#include <span>

#include "formats/csv.hpp"
#include "formats/image_list.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {

inline constexpr std::array<std::string_view, 6> label_headings{"label",      "labels",   "class",
                                                                "class_name", "category", "target"};

inline constexpr std::array<std::string_view, 3> tag_headings{"tags", "tag", "classes"};

/// The rows from the first example to the last, and what is around them.
struct ListTable {
  std::vector<CsvRow> examples;
  CsvRow header;                 ///< Without cells if there is none.
  std::vector<CsvRow> captions;  ///< Titles, comments and footnotes.
  std::size_t path_column = 0;

  /// The column that has the first of these headings that any has, in any case.
  std::optional<std::size_t> column_headed(std::span<const std::string_view> names) const {
    for (const std::string_view name : names) {
      for (std::size_t column = 0; column < header.cells.size(); ++column) {
        if (column != path_column && lower_case(header.cell(column)) == name) return column;
      }
    }
    return std::nullopt;
  }

  /// The column whose heading says that it holds the tags or the label.
  std::optional<std::size_t> headed_answers() const {
    const std::optional<std::size_t> tags = column_headed(tag_headings);
    return tags ? tags : column_headed(label_headings);
  }

  /// Whether `column` counts up by one, as the index that pandas writes does.
  bool numbers_rows(std::size_t column) const {
    const std::size_t first = examples[0].cell(column) == "0" ? 0 : 1;
    for (std::size_t i = 0; i < examples.size(); ++i) {
      if (examples[i].cell(column) != std::to_string(first + i)) return false;
    }
    return true;
  }
};

/// Those of the `columns` that say which split each example belongs to.
std::vector<std::size_t> find_split_columns(const ListTable& table,
                                            const std::vector<std::size_t>& columns);

std::vector<DataSplit> read_splits(const ListTable& table, const std::vector<std::size_t>& columns);

/// Drops the test split's rows if none has anything in the label's column, or else in any of the
/// `others`, as where a competition keeps the answers. Returns how many those were.
std::size_t drop_unlabelled_test_rows(ListTable& table, const std::vector<std::size_t>& columns,
                                      const std::vector<std::size_t>& others);

/// Throws `ErrorCode::invalid_data` if the labels, which have this heading, could as well be meant
/// as tags or as numbers. Those among the `classes` are meant as they stand.
void refuse_doubtful_labels(const std::vector<ImageList::Row>& rows,
                            const std::vector<std::string>& classes, std::string_view heading);

/// Fills in the list's task, columns and rows, if the table holds tags or numbers, or one class in
/// several columns. Returns which of the `columns` it has read: none if the table is to be read as
/// having a label in each row.
std::vector<std::size_t> read_list_targets(const ListTable& table,
                                           const std::vector<std::size_t>& columns,
                                           const ListHints& hints, ImageList& list);

}  // namespace convolt
