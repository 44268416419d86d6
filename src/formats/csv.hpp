#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace convolt {

struct CsvRow {
  std::int64_t line = 0;           ///< Where the row starts, from 1.
  std::vector<std::string> cells;  ///< Trimmed, and without the empty ones at the end.

  /// Empty past the last.
  std::string_view cell(std::size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : std::string_view();
  }
};

/// Splits UTF-8 text into rows and cells. Lines may end in LF, CRLF or CR. A cell in double quotes
/// may hold separators, line ends and doubled quotes.
class CsvReader {
 public:
  CsvReader(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// The next row that isn't empty. Throws `ErrorCode::invalid_data`, naming the line.
  std::optional<CsvRow> next();

 private:
  CsvRow read_row();
  std::string read_cell();
  std::string read_quoted();
  std::string_view read_bare();
  bool accept(char c);
  bool accept_line_end();

  std::string_view rest_;
  char separator_;
  std::int64_t line_ = 1;
};

}  // namespace convolt
