#include "backends/cuda/generated/schedule.hpp"

#include <algorithm>
#include <bit>
#include <utility>

#include "core/fail.hpp"

namespace convolt::cuda {
namespace {

constexpr int64_t block_threads = 256;

/// A row that is reduced has to fit into the memory of one block's threads.
constexpr int64_t most_reduced_channels = 1 << 18;

/// The most columns that one instruction can load or store for every operand.
int widest_pack(const Schedule& s) {
  int64_t width = 8;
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

/// How many of a row's columns a thread has registers for. Weights and sums keep some for each
/// column, and so do the inputs that are loaded ahead.
int64_t columns_for_a_thread(const Schedule& s) {
  int kept = 0;
  int streamed = 0;
  for (int operand = 0; operand < std::ssize(s.dtypes); ++operand) {
    if (s.nest.columns.strides[operand] == 0) continue;
    const bool is_streamed = s.pace_of(operand) == Pace::streamed;
    kept += is_streamed ? 0 : 1;
    streamed += is_streamed && operand < s.inputs ? 1 : 0;
  }
  if (s.width < 4) return 8;
  return kept <= 4 ? 16 : kept + streamed <= 8 ? 12 : 8;
}

/// A row's lanes exchange values, so they are a power of two, and lie in one block.
void share_whole_rows(Schedule& s) {
  const int64_t columns = s.nest.columns.size;
  const auto lanes = std::bit_ceil<uint64_t>(ceil_div(columns, columns_for_a_thread(s)));
  s.lanes = static_cast<int>(std::min<uint64_t>(lanes, block_threads));
  s.lines = block_threads / s.lanes;
  // Narrower loads are better than idle lanes.
  const auto covered = [&](int width) { return round_up(columns, int64_t{s.lanes} * width); };
  if (s.width == 8 && covered(4) < covered(8)) s.width = 4;
  s.packs = static_cast<int>(covered(s.width) / s.lanes / s.width);
}

void share_columns(Schedule& s, int64_t packs, int64_t most_lanes) {
  const int64_t rows = s.nest.row_count();
  s.column_blocks = ceil_div(packs, std::max(most_lanes, block_threads / rows));
  s.lanes = static_cast<int>(ceil_div(packs, s.column_blocks));
  s.lines = static_cast<int>(std::min(block_threads / s.lanes, rows));
}

/// Loads enough rows at a time to keep the memory busy, and guesses how many blocks then fit.
/// Returns the registers that a thread fills before its first row, or with sums.
int64_t share_registers(Schedule& s) {
  int64_t row_bytes = 0;
  int64_t kept = 0;
  for (int operand = 0; operand < std::ssize(s.dtypes); ++operand) {
    const int64_t columns = s.nest.columns.strides[operand] == 0 ? 1 : s.packs * s.width;
    const Pace pace = s.pace_of(operand);
    if (pace == Pace::fixed && columns > 1) kept += columns * size_of(s.real()) / 4;
    if (s.is_loaded_ahead(operand) && operand < s.inputs)
      row_bytes += columns * std::max<int64_t>(size_of(s.dtypes[operand]), s.width == 1 ? 4 : 1);
  }
  const int64_t in_flight = s.reduces() && s.nest.has_sums() ? 64 : 96;
  s.depth = static_cast<int>(std::clamp<int64_t>(in_flight / std::max<int64_t>(row_bytes, 1), 1,
                                                 s.loads_in_batches() ? 16
                                                 : s.width < 4        ? 8
                                                                      : 4));
  const int64_t registers =
      kept + (s.depth + 1) * row_bytes / 4 + (s.reduces() ? 2 * s.packs * s.width : 0) + 32;
  s.resident = s.packs * s.width > 32 ? 1 : registers > 84 ? 2 : 3;
  return kept;
}

/// Without multiprocessors to fill, sums are not split.
void share_work(Schedule& s, int multiprocessors) {
  s.width = widest_pack(s);
  if (s.reduces()) {
    share_whole_rows(s);
  } else {
    share_columns(s, s.nest.columns.size / s.width,
                  multiprocessors == 0 ? 4
                  : s.nest.has_sums()  ? 32
                                       : block_threads);
  }
  const bool sets_up = share_registers(s) > 0;
  const int64_t turns = ceil_div(s.nest.row_count(), s.lines);
  const int64_t room = std::max<int64_t>(int64_t{s.resident} * multiprocessors / s.blocks(), 1);
  if (s.nest.has_sums()) {
    // A part has to be worth the writing and reading of its sums, and their kernel's launch.
    s.parts = turns <= 8 ? 1 : std::min(ceil_div(turns, 4), room);
  } else {
    // Blocks that have to set up for their columns all run at once, and then stay.
    s.parts = std::min(turns, sets_up ? room : std::max(ceil_div(turns, s.depth), room));
  }
  s.depth = static_cast<int>(std::min<int64_t>(s.depth, ceil_div(turns, s.parts)));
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

/// A table that all examples share, such as attention's bias, would come from the L2 cache for each
/// of them. It stays in registers if a thread keeps its place and goes through the examples.
void walk_through_examples(Schedule& s) {
  std::vector<Loop>& rows = s.nest.rows;
  if (s.nest.has_sums() || s.reduces() || s.nest.columns.size < block_threads || rows[0].size < 8)
    return;
  bool has_table = false;
  for (int operand = 0; operand < s.inputs; ++operand) {
    if (s.nest.columns.strides[operand] == 0 || s.pace_of(operand) != Pace::repeated) continue;
    if (rows[0].strides[operand] != 0) return;
    has_table = true;
  }
  if (!has_table) return;
  s.nest.groups.assign(rows.begin() + 1, rows.end());
  rows.resize(1);
}

/// Before its work is shared.
Schedule bare_schedule(const Problem& problem) {
  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only formulas come here
  Schedule s{problem.formula().value()};
  s.nest = LoopNest::of(s.formula, problem);
  s.inputs = static_cast<int>(problem.inputs.size());
  if (s.reduces() && s.nest.columns.size > most_reduced_channels) {
    fail(ErrorCode::unsupported, "'{}' combines {} channels; a GPU takes at most {}",
         s.formula.name, s.nest.columns.size, most_reduced_channels);
  }
  for (const Types* types : {&problem.inputs, &problem.outputs}) {
    for (const TensorType& type : *types) {
      const int operand = static_cast<int>(s.places.size());
      s.places.push_back(operand < s.inputs ? input_at(operand) : output_at(operand - s.inputs));
      s.dtypes.push_back(type.dtype);
    }
  }
  s.part_strides.resize(s.dtypes.size());
  return s;
}

}  // namespace

DType Schedule::real() const {
  return std::ranges::count(dtypes, DType::f64) > 0 ? DType::f64 : DType::f32;
}

bool Schedule::reduces() const {
  return std::ranges::any_of(formula.instructions, &Instruction::reduces);
}

bool Schedule::is_quick() const {
  const auto is_16_bit = [](DType dtype) { return size_of(dtype) == 2; };
  return real() == DType::f32 && std::ranges::any_of(dtypes, is_16_bit);
}

Pace Schedule::pace_of(int operand) const {
  const auto stays = [&](const Loop& loop) { return loop.strides[operand] == 0; };
  if (std::ranges::all_of(nest.rows, stays)) return Pace::fixed;
  return std::ranges::any_of(nest.rows, stays) ? Pace::repeated : Pace::streamed;
}

// Where few rows are under way, even the wait for a cache would hold up each of them.
bool Schedule::is_loaded_ahead(int operand) const {
  const Pace pace = pace_of(operand);
  return pace == Pace::streamed || (pace == Pace::repeated && (loads_in_batches() || reduces()));
}

std::vector<Schedule> schedules_for(const Problem& problem, int multiprocessors,
                                    std::size_t& scratch_bytes) {
  Schedule first = bare_schedule(problem);
  walk_through_examples(first);
  share_work(first, multiprocessors);
  if (!first.nest.has_sums() || first.parts == 1) return {first};
  const Schedule partial = with_partial_sums(first, scratch_bytes);
  Schedule second = adding_parts(partial, first);
  share_work(second, 0);
  return {partial, second};
}

Schedule unsplit_schedule(const Problem& problem) {
  Schedule schedule = bare_schedule(problem);
  share_work(schedule, 0);
  return schedule;
}

}  // namespace convolt::cuda
