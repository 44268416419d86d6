#pragma once

#include "ir/formula.hpp"

namespace convolt {

/// One or more neighbouring axes of a formula's domain.
struct Loop {
  int64_t size = 1;
  Ints strides;  ///< By operand: the inputs, and then the outputs. 0 for one that doesn't move.
};

/// The loops in which a kernel goes through a formula's domain, as few as the operands allow:
///
///     for each group: for each row: for each column: evaluate the formula
///
/// An output that is summed has a result for each group. Without such outputs there is one group.
struct LoopNest {
  std::vector<Loop> groups;  ///< Outermost first.
  std::vector<Loop> rows;    ///< Likewise. There is at least one.
  Loop columns;              ///< The channels; or more, if the formula doesn't know channels.

  std::vector<bool> is_summed;  ///< By output.
  std::vector<bool> is_wide;    ///< By instruction: whether it varies with the column.

  static LoopNest of(const Formula& formula, const Problem& problem);

  int64_t group_count() const;
  int64_t row_count() const;
  bool has_sums() const;
};

}  // namespace convolt
