#pragma once

#include "ops/formula/loop_nest.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {

/// How an operand changes from one row to the next.
enum class Pace {
  fixed,
  repeated,  ///< Now and then, so that it comes from a cache: a value for each example.
  streamed,
};

/// How one kernel's threads share the loops of a formula.
///
/// A block has `lines` × `lanes` threads. Its lines take a row each, and then the next rows of the
/// block's part, of which they load `depth` at a time. Its lanes take `packs` packs of `width`
/// neighbouring columns each.
struct Schedule {
  Formula formula;
  LoopNest nest;
  int inputs = 0;
  std::vector<DType> dtypes;         ///< By operand, as the next two are.
  Ints part_strides;                 ///< Not 0 for partial sums, of which each part has its own.
  std::vector<OperandPlace> places;  ///< The index of a temporary is its offset in bytes.

  int width = 1;
  int packs = 1;
  int lanes = 1;
  int lines = 1;
  int depth = 1;
  int resident = 1;  ///< The blocks that one multiprocessor runs at once, at least.
  int64_t column_blocks = 1;
  int64_t parts = 1;

  int threads() const { return lanes * lines; }
  int64_t blocks() const { return nest.group_count() * parts * column_blocks; }

  /// Whether it waits for `depth` rows before it loads the next. Otherwise it keeps a ring of loads
  /// in flight, which a GPU can do only for a few.
  bool loads_in_batches() const { return packs * width <= 2; }

  /// The type that it computes in.
  DType real() const;

  /// Whether it combines the values of each row.
  bool reduces() const;

  /// Whether it works on 16-bit values, for which approximate functions are good enough.
  bool is_quick() const;

  Pace pace_of(int operand) const;
  bool is_loaded_ahead(int operand) const;
};

/// The kernels of `formula_plan`. Adds what they need to `scratch_bytes`.
std::vector<Schedule> schedules_for(const Problem& problem, int multiprocessors,
                                    std::size_t& scratch_bytes);

/// A single kernel, for a sum of few rows.
Schedule unsplit_schedule(const Problem& problem);

}  // namespace convolt::cuda
