#include "backends/cuda/generated/schedule.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/fail.hpp"

namespace convolt::cuda {
namespace {

constexpr int64_t block_threads = 256;

/// The most columns that one instruction can load or store for every operand.
int widest_pack(const Schedule& s, bool is_aligned) {
  int64_t width = is_aligned ? 8 : 1;
  std::size_t smallest = 8;
  for (std::size_t operand = 0; operand < s.dtypes.size(); ++operand) {
    const int64_t stride = s.nest.columns.strides[operand];
    if (stride == 0) continue;
    smallest = std::min(smallest, size_of(s.dtypes[operand]));
    int64_t all = stride == 1 ? s.nest.columns.size | s.part_strides[operand] : 1;
    for (const auto* loops : {&s.nest.groups, &s.nest.rows}) {
      for (const Loop& loop : *loops) all |= loop.strides[operand];
    }
    width = std::min(width, all & -all);
  }
  return static_cast<int>(
      std::min<int64_t>({width, 16 / static_cast<int64_t>(smallest), s.nest.columns.size}));
}

/// A row's lanes exchange values, so they are a power of two, and lie in one block.
void share_whole_rows(Schedule& s, int64_t packs) {
  constexpr int64_t in_registers = 4;
  const auto lanes = std::bit_ceil<uint64_t>(ceil_div(packs, in_registers));
  s.lanes = static_cast<int>(std::min<uint64_t>(lanes, block_threads));
  s.packs = static_cast<int>(ceil_div(packs, s.lanes));
  s.lines = block_threads / s.lanes;
}

void share_columns(Schedule& s, int64_t packs, int64_t most_lanes) {
  const int64_t rows = s.nest.row_count();
  s.column_blocks = ceil_div(packs, std::max(most_lanes, block_threads / rows));
  s.lanes = static_cast<int>(ceil_div(packs, s.column_blocks));
  s.lines = static_cast<int>(std::min(block_threads / s.lanes, rows));
}

void share_work(Schedule& s, int multiprocessors, bool is_aligned, bool may_split) {
  s.width = widest_pack(s, is_aligned);
  const int64_t packs = s.nest.columns.size / s.width;
  if (s.reduces()) {
    share_whole_rows(s, packs);
  } else {
    share_columns(s, packs, !s.nest.has_sums() ? block_threads : may_split ? 32 : 8);
  }
  const int64_t turns = ceil_div(s.nest.row_count(), s.lines);
  if (!s.nest.has_sums()) {
    s.parts = std::min(turns, ceil_div(int64_t{32} * multiprocessors, s.blocks()));
  } else if (may_split && s.blocks() < int64_t{2} * multiprocessors) {
    // A part has to be worth the writing and reading of its sums.
    s.parts = std::min(ceil_div(turns, 4), ceil_div(int64_t{4} * multiprocessors, s.blocks()));
  }
}

std::vector<int> summed_operands(const Schedule& s) {
  std::vector<int> operands;
  for (int slot = 0; slot < std::ssize(s.nest.is_summed); ++slot) {
    if (s.nest.is_summed[slot]) operands.push_back(s.inputs + slot);
  }
  return operands;
}

/// The same kernel, but each part writes its sums to scratch memory, as parts × groups × columns.
Schedule with_partial_sums(Schedule s, std::size_t& scratch_bytes) {
  const DType real = s.real();
  for (const int operand : summed_operands(s)) {
    int64_t& column_stride = s.nest.columns.strides[operand];
    column_stride = std::min<int64_t>(column_stride, 1);
    int64_t stride = column_stride == 0 ? 1 : s.nest.columns.size;
    for (int64_t i = std::ssize(s.nest.groups) - 1; i >= 0; --i)
      s.nest.groups[i].strides[operand] = std::exchange(stride, stride * s.nest.groups[i].size);
    s.part_strides[operand] = stride;
    s.dtypes[operand] = real;
    s.places[operand] = temporary_at(static_cast<int>(scratch_bytes));
    scratch_bytes += round_up(s.parts * stride * size_of(real), 256);
  }
  return s;
}

/// The kernel that adds up what `partial` writes, into the outputs of `whole`. Its rows are the
/// parts.
Schedule adding_parts(const Schedule& partial, const Schedule& whole) {
  const std::vector<int> summed = summed_operands(whole);
  Schedule s{.inputs = static_cast<int>(summed.size())};
  for (const Loop& loop : whole.nest.groups) s.nest.groups.push_back({loop.size});
  s.nest.rows = {{whole.parts}};
  s.nest.columns.size = whole.nest.columns.size;
  for (const Schedule* side : {&partial, &whole}) {
    for (const int operand : summed) {
      for (std::size_t i = 0; i < s.nest.groups.size(); ++i)
        s.nest.groups[i].strides.push_back(side->nest.groups[i].strides[operand]);
      s.nest.rows[0].strides.push_back(side->part_strides[operand]);
      s.nest.columns.strides.push_back(side->nest.columns.strides[operand]);
      s.dtypes.push_back(side->dtypes[operand]);
      s.places.push_back(side->places[operand]);
    }
  }
  s.part_strides.resize(s.dtypes.size());
  for (int slot = 0; slot < s.inputs; ++slot) {
    s.formula.instructions.push_back({Primitive::input, {}, static_cast<double>(slot)});
    s.formula.outputs.push_back(slot);
    s.nest.is_wide.push_back(s.nest.columns.strides[slot] != 0);
    s.nest.is_summed.push_back(true);
  }
  return s;
}

}  // namespace

DType Schedule::real() const {
  return std::ranges::count(dtypes, DType::f64) > 0 ? DType::f64 : DType::f32;
}

bool Schedule::reduces() const {
  return std::ranges::any_of(formula.instructions, &Instruction::reduces);
}

std::vector<void*> Schedule::addresses(const Launch& launch) const {
  std::vector<void*> all;
  all.reserve(places.size());
  for (const OperandPlace place : places) {
    all.push_back(place.kind == OperandPlace::Kind::input ? launch.inputs[place.index]
                  : place.kind == OperandPlace::Kind::output
                      ? launch.outputs[place.index]
                      : static_cast<std::byte*>(launch.scratch) + place.index);
  }
  return all;
}

FormulaPlan FormulaPlan::of(const Problem& problem, int multiprocessors) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only formulas come here
  Schedule first{problem.formula().value()};
  first.nest = LoopNest::of(first.formula, problem);
  first.inputs = static_cast<int>(problem.inputs.size());
  if (first.reduces() && first.nest.columns.size > most_reduced_channels) {
    fail(ErrorCode::unsupported, "'{}' combines {} channels; a GPU takes at most {}",
         first.formula.name, first.nest.columns.size, most_reduced_channels);
  }
  bool is_aligned = true;
  for (const Types* types : {&problem.inputs, &problem.outputs}) {
    for (const TensorType& type : *types) {
      const int operand = static_cast<int>(first.places.size());
      first.places.push_back(operand < first.inputs ? input_at(operand)
                                                    : output_at(operand - first.inputs));
      first.dtypes.push_back(type.dtype);
      is_aligned = is_aligned && !type.is_strided();
    }
  }
  first.part_strides.resize(first.dtypes.size());
  share_work(first, multiprocessors, is_aligned, true);
  if (!first.nest.has_sums() || first.parts == 1) return {{first}};

  FormulaPlan plan;
  const Schedule partial = with_partial_sums(first, plan.scratch_bytes);
  Schedule second = adding_parts(partial, first);
  share_work(second, multiprocessors, is_aligned, false);
  plan.kernels = {partial, second};
  return plan;
}

}  // namespace convolt::cuda
