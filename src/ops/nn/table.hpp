#pragma once

#include "ir/layer.hpp"
#include "ops/optim/adamw.hpp"
#include "ops/optim/sgd.hpp"

// A table is a float32 parameter of which a step reads and changes only a few rows. Its gradient is
// a sorted list of indices with a row for each.
//
// Tables are an operator's last operands. Where they are split by rows, each stands there as its
// shards, one after the other, and `Shards` counts those. A shard may lie in any
// memory that the device can reach.

namespace convolt {

struct Shards {
  int count = 1;
};
CONVOLT_ATTRIBUTE(Shards, count)

struct Table {
  static constexpr int max_shards = 8;

  int shards = 1;
  int64_t width = 1;
  int64_t firsts[max_shards] = {};  ///< The first row of each shard.
  float* data[max_shards] = {};

  /// The split of the tables from input `slot` on, without any addresses.
  static Table of(const Problem& problem, int slot);

  /// Number `which` of them, with those that `address(slot)` gives: null if it is left out.
  template <class Lookup>
  Table at(int slot, int which, const Lookup& address) const {
    Table table = *this;
    for (int i = 0; i < shards; ++i) {
      table.data[i] = const_cast<float*>(address(slot + which * shards + i));
    }
    return table;
  }

  /// For reference loops.
  static Table in(const Operands& operands, int slot, int which = 0);

  CONVOLT_HOST_DEVICE float* row(int64_t index) const {
    float* found = data[0];
    int64_t first = 0;
    for (int i = 1; i < max_shards; ++i) {
      if (i >= shards || index < firsts[i]) break;
      found = data[i];
      first = firsts[i];
    }
    return found + (index - first) * width;
  }
};

/// As `load_batch_op`, for examples of i32, which stay as they are.
extern const OpDef load_indices_op;

struct RowRange {
  int64_t first = 0;
  int64_t count = 0;
};
CONVOLT_ATTRIBUTE(RowRange, first, count)

/// ([indices], table) -> the rows, in any floating-point type. Without indices they are those of
/// its `RowRange`.
extern const OpDef take_rows_op;

/// What ranks have to know to join their lists of indices.
struct IndexList {
  int64_t shared = 0;      ///< So many come last, and belong to no single example.
  bool from_loss = false;  ///< The rows' gradients come straight from a loss, not through a layer.
};
CONVOLT_ATTRIBUTE(IndexList, shared, from_loss)

/// (indices) -> the same in order, and the place that each had. Equal ones keep their order.
extern const OpDef sort_indices_op;

/// How many indices belong to each example.
struct PerRow {
  int64_t count = 1;
};
CONVOLT_ATTRIBUTE(PerRow, count)

/// The parts of a table's gradient, one for each index. The first ones are multiples of rows of
/// `scaled`, each of which serves `PerRow` of them in turn; the others are `plain`.
struct SumRows {
  enum Input {
    sorted,
    places,
    factors,  ///< Optional, float32.
    scaled,   ///< Optional: ones.
    plain,    ///< Optional.
  };
};

/// -> float32, with a row for each sorted index, rounded up to a multiple of 8. The first of equal
/// indices gets the sum of their parts, and all other rows are zero.
extern const OpDef sum_rows_op;

struct UpdateRows {
  enum Input { state, sorted, sums, tables };
};

/// Updates the rows that have a gradient, and no others. The tables, which are its outputs too, are
/// the weights and then the optimizer's buffers. Its UpdateRule is for SGD or AdamW.
extern const OpDef update_rows_op;

/// One update of single weights, by either optimizer.
template <class T>
struct RowStep {
  T rate;
  T unscale;
  AdamWStep<T> adamw;

  CONVOLT_HOST_DEVICE static RowStep of(const UpdateRule& rule, const StepState& state) {
    RowStep step{static_cast<T>(rule.schedule.rate(state)), state.gradient_factor(), {}};
    if (rule.optimizer == Optimizer::adamw) step.adamw = AdamWStep<T>::of(rule, state);
    return step;
  }

  /// `first` and `second` are its entries in the optimizer's buffers, or 0.
  CONVOLT_HOST_DEVICE void apply(const UpdateRule& rule, T gradient, T& weight, T& first,
                                 T& second) const {
    if (rule.optimizer == Optimizer::adamw) return adamw.apply(gradient, weight, first, second);
    Sgd::apply(rule, rate, gradient * unscale, weight, first);
  }
};

/// The binding of the sorted indices of a layer's gradients.
inline std::string rows_binding(const std::string& layer) { return layer + ":rows"; }

/// Adds the backward nodes that make the gradients of one layer's tables.
class RowGradients {
 public:
  RowGradients(Graph& graph, std::string layer, ValueId indices, IndexList kind = {});

  /// See SumRows. Returns the sums, which have the table's `gradient_binding`.
  ValueId add(ValueId table, ValueId plain, ValueId factors = no_value, ValueId scaled = no_value,
              int64_t per_row = 1);

 private:
  Graph& graph_;
  std::string layer_;
  ValueId sorted_;
  ValueId places_;
};

}  // namespace convolt
