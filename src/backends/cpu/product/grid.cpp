#include "backends/cpu/product/grid.hpp"

#include <algorithm>
#include <limits>

namespace convolt::cpu {

Grid::Grid(Team team, int64_t rows, int64_t columns, int64_t column_unit, Overheads overheads)
    : rows_(rows), columns_(columns), column_unit_(column_unit) {
  int64_t least = std::numeric_limits<int64_t>::max();
  for (Grid trial = *this; trial.column_bands_ <= team.size(); ++trial.column_bands_) {
    trial.row_bands_ = static_cast<int>(std::min<int64_t>(team.size() / trial.column_bands_, rows));
    const int64_t height = trial.most_rows();
    const int64_t width = trial.most_columns();
    const int64_t cost = height * width + height * overheads.row + width * overheads.column;
    if (cost >= least) continue;
    least = cost;
    *this = trial;
  }
}

int64_t Grid::most_columns() const {
  return std::min(columns_,
                  ceil_div(ceil_div(columns_, column_unit_), column_bands_) * column_unit_);
}

Grid::Cell Grid::cell(int member) const {
  const int row = member / column_bands_;
  const int column = member % column_bands_;
  if (row >= row_bands_) return {};
  const auto edge = [&](int band) {
    return std::min(columns_,
                    ceil_div(columns_, column_unit_) * band / column_bands_ * column_unit_);
  };
  return {{rows_ * row / row_bands_, rows_ * (row + 1) / row_bands_, row},
          {edge(column), edge(column + 1), column}};
}

}  // namespace convolt::cpu
