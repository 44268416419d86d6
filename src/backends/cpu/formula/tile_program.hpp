#pragma once

#include "ops/formula/loop_nest.hpp"

namespace convolt::cpu {

/// A formula as passes over a tile of its domain, which is small enough to stay in the L1 cache.
///
/// A *wide* value has `rows` × `width` floats without gaps, and a narrow one has a float for each
/// row. Each lies in a register, which is a piece of a thread's scratch memory, or else in the
/// tensor that it is read from or written to.
struct TileProgram {
  struct Value {
    int64_t offset = -1;      ///< Of its register, in floats, if it has one.
    bool is_uniform = false;  ///< All of its floats are alike, so only one vector of them is kept.
  };

  enum class Action {
    point,       ///< Lets the target lie in the operand's own memory.
    gather,      ///< Copies the operand into the target.
    repeat,      ///< The same where all rows are alike, unless the last tile has read the same.
    spread,      ///< Repeats each float of a narrow source along its row.
    compute,     ///< Applies the primitive to the sources.
    scatter,     ///< Copies the source into the operand.
    accumulate,  ///< Adds the source to the target, which holds the operand's running sums.
  };

  struct Step {
    Action action;
    bool is_wide = true;
    int target = 0;  ///< Of the `values`, as the sources are.
    std::vector<int> sources;
    int operand = -1;  ///< Of the nest. A step that computes fetches this one's next tile ahead.
    Primitive primitive = Primitive::input;
  };

  LoopNest nest;
  int64_t rows = 1;   ///< The most that a tile has. They follow the innermost loop of rows.
  int64_t width = 1;  ///< Likewise. With more than one row, it is all of the columns.

  std::vector<Value> values;
  std::vector<Step> steps;
  std::vector<std::pair<int, float>> constants;  ///< Values that are set once.
  int channel = -1;                              ///< Likewise, if the formula asks for it.
  int64_t register_floats = 0;

  /// For vectors of `lanes` floats.
  static TileProgram of(const Problem& problem, int64_t lanes);
};

}  // namespace convolt::cpu
