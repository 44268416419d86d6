#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace convolt {

/// A CSV file with a path and a label a row.
struct ImageList {
  struct Row {
    std::int64_t line;
    std::string path;   ///< As written.
    std::string label;  ///< As `read_label` gives it.
  };

  std::vector<Row> rows;
  bool numbered = false;           ///< Every label is a whole number.
  std::vector<std::string> notes;  ///< On lines and columns skipped.
  /// The header's cells, except that of the labels.
  std::vector<std::string> other_headings;
};

/// Says whether a cell is the path or the id of an image that exists.
using ImageFinder = std::function<bool(std::string_view cell)>;

/// Reads a list as spreadsheets and scripts save it, finding out its encoding, its separator,
/// whether it has a header and which columns matter. Throws `ErrorCode::invalid_data`, naming the
/// line, where it would have to guess.
///
/// A list that goes with a `training` list may lack that one's labels, as a competition's test
/// list does. It then has no rows.
ImageList parse_image_list(std::string_view bytes, const ImageFinder& exists,
                           const ImageList* training = nullptr);

}  // namespace convolt
