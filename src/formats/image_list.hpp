#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/split.hpp"

namespace convolt {

/// A CSV file with a path a row, and its label, its tags or its numbers.
struct ImageList {
  struct Row {
    std::int64_t line;
    std::string path;           ///< As written.
    std::string label;          ///< As `read_label` gives it.
    std::vector<float> values;  ///< For each of the `columns`.
    std::vector<std::string> tags;
  };

  std::vector<Row> rows;
  std::vector<DataSplit> splits;   ///< For each row, if a column gives them.
  bool numbered = false;           ///< Every label is a whole number.
  std::vector<std::string> notes;  ///< On lines and columns skipped.
  /// The header's cells, except those of the labels or the numbers.
  std::vector<std::string> other_headings;
  std::string task;                  ///< "multilabel" or "regress". Empty for a list of classes.
  std::vector<std::string> columns;  ///< The names of the numbers. None for tags.
  bool has_tag_marks = false;  ///< Its tags are separated by marks such as ';', and not by spaces.
};

/// What is known about a list before it is read.
struct ListHints {
  std::string task;                ///< If it is empty, the list decides.
  std::vector<std::string> names;  ///< A model's classes, which may pick the columns.
  /// The training list that it goes with, if it may lack that one's labels, as a competition's test
  /// list does. It then has no rows.
  const ImageList* training = nullptr;
  bool reads_splits = true;    ///< Whether a column may give each row's split.
  bool has_tag_marks = false;  ///< As in a list that was read before it.
};

/// Says whether a cell is the path or the id of an image that exists.
using ImageFinder = std::function<bool(std::string_view cell)>;

/// Reads a list as spreadsheets and scripts save it, finding out its encoding, its separator,
/// whether it has a header and which columns matter. Throws `ErrorCode::invalid_data`, naming the
/// line, where it would have to guess.
ImageList parse_image_list(std::string_view bytes, const ImageFinder& exists,
                           const ListHints& hints = {});

}  // namespace convolt
