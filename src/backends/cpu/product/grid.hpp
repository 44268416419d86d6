#pragma once

#include "backends/cpu/team.hpp"

namespace convolt::cpu {

/// Divides a range of rows by columns into one rectangle for each member of a team.
class Grid {
 public:
  struct Cell {
    Share rows;     ///< Its `member` is the place of this band of rows among the bands.
    Share columns;  ///< Starts at a multiple of the column unit.

    bool empty() const { return rows.size() == 0 || columns.size() == 0; }
  };

  /// What a thread spends on each row and each column that it touches, where each element of its
  /// rectangle costs 1.
  struct Overheads {
    int64_t row;
    int64_t column;
  };

  /// Takes the division whose slowest thread ends first. No band of rows is empty.
  Grid(Team team, int64_t rows, int64_t columns, int64_t column_unit, Overheads overheads);

  Cell cell(int member) const;

  int row_bands() const { return row_bands_; }
  int64_t most_rows() const { return ceil_div(rows_, row_bands_); }
  int64_t most_columns() const;

 private:
  int64_t rows_;
  int64_t columns_;
  int64_t column_unit_;
  int row_bands_ = 1;
  int column_bands_ = 1;
};

/// The length of the fewest equal blocks of at most `limit` that cover `count`, as a multiple of
/// `unit`.
inline int64_t even_block(int64_t count, int64_t limit, int64_t unit = 1) {
  return round_up(ceil_div(count, ceil_div(count, limit)), unit);
}

}  // namespace convolt::cpu
