#include "ops/formula/loop_nest.hpp"

#include <algorithm>

namespace convolt {
namespace {

/// Whether a step of `outer` leads every operand to where `inner` ended.
bool continues(const Loop& outer, const Loop& inner) {
  return std::ranges::equal(outer.strides, inner.strides, [&](int64_t step, int64_t inner_step) {
    return step == inner_step * inner.size;
  });
}

void append(std::vector<Loop>& loops, const Loop& inner) {
  if (inner.size == 1) return;
  if (loops.empty() || !continues(loops.back(), inner)) return loops.push_back(inner);
  loops.back() = {loops.back().size * inner.size, inner.strides};
}

int64_t count_of(const std::vector<Loop>& loops) {
  int64_t count = 1;
  for (const Loop& loop : loops) count *= loop.size;
  return count;
}

/// Lets the columns take in the innermost of the `kept` loops, as long as they stay neighbours.
void widen(Loop& columns, std::vector<Loop>& kept) {
  if (kept.empty()) return;
  const Loop& last = kept.back();
  if (columns.size == 1 && std::ranges::max(last.strides) == 1) {
    columns = last;
  } else if (columns.size > 1 && continues(last, columns)) {
    columns.size *= last.size;
  } else {
    return;
  }
  kept.pop_back();
}

}  // namespace

LoopNest LoopNest::of(const Formula& formula, const Problem& problem) {
  const Shape domain = domain_of(problem);
  std::vector<Loop> axes;
  for (const int64_t size : domain) axes.push_back({size});
  for (const Types* types : {&problem.inputs, &problem.outputs}) {
    for (const TensorType& type : *types) {
      const Ints strides = strides_in_domain(type, domain.size());
      for (std::size_t axis = 0; axis < domain.size(); ++axis)
        axes[axis].strides.push_back(type.present() ? strides[axis] : 0);
    }
  }

  LoopNest nest{.columns = axes[1]};
  Ints summed;
  for (const TensorType& output : problem.outputs) {
    const Ints own = summed_axes(output, domain);
    nest.is_summed.push_back(!own.empty());
    if (!own.empty()) summed = own;
  }
  std::vector<Loop> kept;
  for (int64_t axis = 0; axis < std::ssize(domain); ++axis) {
    if (axis != 1) append(std::ranges::count(summed, axis) > 0 ? nest.rows : kept, axes[axis]);
  }
  if (!formula.knows_channels()) widen(nest.columns, kept);
  (summed.empty() ? nest.rows : nest.groups) = kept;
  if (nest.rows.empty()) nest.rows.push_back({1, Ints(nest.columns.strides.size())});

  for (const Instruction& instruction : formula.instructions) {
    const bool is_input = instruction.primitive == Primitive::input;
    nest.is_wide.push_back(
        is_input ? nest.columns.strides[instruction.slot()] != 0
                 : instruction.primitive == Primitive::channel ||
                       (!instruction.reduces() &&
                        std::ranges::any_of(instruction.operands, [&](int operand) -> bool {
                          return nest.is_wide[operand];
                        })));
  }
  return nest;
}

int64_t LoopNest::group_count() const { return count_of(groups); }

int64_t LoopNest::row_count() const { return count_of(rows); }

bool LoopNest::has_sums() const { return std::ranges::count(is_summed, true) > 0; }

}  // namespace convolt
