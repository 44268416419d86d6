#pragma once

#include "ops/formula/loop_nest.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {

/// How one kernel's threads share the loops of a formula.
///
/// A block has `lines` × `lanes` threads. Its lines take a row each, and then the next rows of the
/// block's part. Its lanes take `packs` packs of `width` neighbouring columns each.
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
  int64_t column_blocks = 1;
  int64_t parts = 1;

  int threads() const { return lanes * lines; }
  int64_t blocks() const { return nest.group_count() * parts * column_blocks; }

  /// The type that it computes in.
  DType real() const;

  /// Whether it combines the values of each row.
  bool reduces() const;

  /// By operand.
  std::vector<void*> addresses(const Launch& launch) const;
};

/// The kernels of a problem that has a formula, in their order: one, and a second if sums are taken
/// in parts to fill the GPU. No sum depends on the order in which blocks run.
struct FormulaPlan {
  /// A row that is reduced has to fit into the memory of one block's threads.
  static constexpr int64_t most_reduced_channels = 1 << 18;

  std::vector<Schedule> kernels;
  std::size_t scratch_bytes = 0;

  /// Throws `ErrorCode::unsupported` past that limit.
  static FormulaPlan of(const Problem& problem, int multiprocessors);
};

}  // namespace convolt::cuda
