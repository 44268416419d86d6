#include "ops/tensor/strided.hpp"

#include <algorithm>
#include <numeric>

#include "ir/operands.hpp"

namespace convolt {
namespace {

/// Takes an index apart only once for each line of the last axis.
template <class Visitor>
void for_each_place(const Walk& walk, const Visitor& visit) {
  const int64_t length = walk.sizes[walk.rank - 1];
  const Walk::Offsets step = walk.steps[walk.rank - 1];
  for (int64_t first = 0; first < walk.size; first += length) {
    const Walk::Offsets start = walk.at(first);
    for (int64_t i = 0; i < length; ++i) {
      visit(Walk::Offsets{start.source + i * step.source, start.target + i * step.target});
    }
  }
}

void mix_all(Operands& operands) {
  const Mix mix = operands.attrs().get<Mix>();
  const auto* source = operands.raw_input<float>(0);
  auto* target = operands.raw_output<float>(0);
  for_each_place(operands.attrs().get<Walk>(),
                 [=](Walk::Offsets at) { mix.apply(source[at.source], target[at.target]); });
}

void mix_rows(Operands& operands) {
  const RowMoves moves = operands.attrs().get<RowMoves>();
  const auto* source = operands.raw_input<float>(0);
  const auto* plan = operands.raw_input<int64_t>(1);
  auto* target = operands.raw_output<float>(0);
  for (int64_t run = 0; run < moves.runs; ++run) {
    for_each_place(moves.row,
                   [&](Walk::Offsets at) { moves.apply(plan, run, at, source, target); });
  }
}

void fill_uniform(Operands& operands) {
  const UniformFill fill = UniformFill::of(operands.attrs());
  auto* target = operands.raw_output<float>(0);
  RandomBits bits{};
  int64_t drawn = -1;
  for_each_place(operands.attrs().get<Walk>(), [&](Walk::Offsets at) {
    const int64_t place = fill.origin + at.source;
    if (place / 4 != drawn) bits = fill.bits(place);
    drawn = place / 4;
    target[at.target] = fill.value(bits, place);
  });
}

void square_sum(Operands& operands) {
  const auto* values = operands.raw_input<float>(0);
  operands.output()[0] = std::accumulate(values, values + operands.problem().input().size(), 0.0,
                                         [](double sum, double x) { return sum + x * x; });
}

}  // namespace

const OpDef mix_op{"mix", mix_all};
const OpDef mix_rows_op{"mix_rows", mix_rows};
const OpDef fill_uniform_op{"fill_uniform", fill_uniform};
const OpDef square_sum_op{"square_sum", square_sum};

Walk Walk::of(const Shape& shape, const Shape& source, const Shape& target) {
  std::vector<int> axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, [&](int a, int b) { return target[a] > target[b]; });

  Walk walk;
  for (const int axis : axes) {
    const int64_t length = shape[axis];
    if (length == 1) continue;
    const Offsets outer = walk.steps[walk.rank - 1];
    const bool merges = walk.size == 1 || (outer.source == length * source[axis] &&
                                           outer.target == length * target[axis]);
    if (!merges) walk.sizes[walk.rank++] = 1;
    walk.sizes[walk.rank - 1] *= length;
    walk.steps[walk.rank - 1] = {source[axis], target[axis]};
    walk.size *= length;
  }
  return walk;
}

UniformFill UniformFill::of(const Attrs& attrs) {
  const auto [seed, site, low, high, origin] = attrs.get<FillSettings>();
  return {Random(seed, RandomUse::initialization, site), low, high - low, origin};
}

}  // namespace convolt
