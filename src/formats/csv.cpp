#include "formats/csv.hpp"

#include "formats/bytes.hpp"
#include "formats/limits.hpp"
#include "formats/text_encoding.hpp"

namespace convolt {

std::optional<CsvRow> CsvReader::next() {
  while (!rest_.empty()) {
    CsvRow row = read_row();
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (!row.cells.empty()) return row;
  }
  return std::nullopt;
}

CsvRow CsvReader::read_row() {
  CsvRow row{.line = line_};
  do {
    if (row.cells.size() == limits::csv_columns) {
      reject("line {} has more cells than the limit of {}", row.line, limits::csv_columns);
    }
    row.cells.push_back(read_cell());
  } while (accept(separator_));
  accept_line_end();
  return row;
}

std::string CsvReader::read_cell() {
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  std::string cell = accept('"') ? read_quoted() : "";
  cell += read_bare();
  return std::string(trimmed(cell));
}

std::string CsvReader::read_quoted() {
  const std::int64_t first_line = line_;
  std::string text;
  while (!accept('"') || rest_.starts_with('"')) {
    if (rest_.empty()) reject("line {} opens a quote that is never closed", first_line);
    if (accept_line_end()) {
      text += '\n';
    } else {
      text += rest_.front();
      rest_.remove_prefix(1);
    }
  }
  return text;
}

std::string_view CsvReader::read_bare() {
  const char ends[] = {separator_, '\r', '\n', '\0'};
  const std::string_view text = rest_.substr(0, rest_.find_first_of(ends));
  rest_.remove_prefix(text.size());
  return text;
}

bool CsvReader::accept(char c) {
  if (!rest_.starts_with(c)) return false;
  rest_.remove_prefix(1);
  return true;
}

bool CsvReader::accept_line_end() {
  const bool carriage_return = accept('\r');
  if (!accept('\n') && !carriage_return) return false;
  ++line_;
  return true;
}

}  // namespace convolt
