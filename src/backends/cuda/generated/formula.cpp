#include "backends/cuda/generated/formula.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/cuda/generated/expression.hpp"
#include "backends/cuda/generated/prelude.hpp"
#include "backends/cuda/generated/schedule.hpp"
#include "ops/nn/weighted.hpp"

namespace convolt::cuda {
namespace {

/// In its text, operand N is `aN`, instruction N is `tN`, and what it loads `bN`. Output N has the
/// pack `yN`, or the running sums `sN`.
///
/// A thread past the last row or column computes with an earlier one, and then drops the result. So
/// no load waits behind a branch, and all threads reach each barrier.
class Writer {
 public:
  explicit Writer(const Schedule& schedule)
      : s_(schedule), nest_(schedule.nest), instructions_(schedule.formula.instructions) {}

  std::string write() {
    start();
    load_inputs(Pace::fixed);
    for_each_output(true, [&](int slot, int operand) {
      line(is_wide(operand) ? "Real s{}[packs][width] = {{}};" : "Real s{} = 0;", slot);
    });
    for_each_input(Pace::streamed, [&](int i, int operand) {
      line(
          is_wide(operand) ? "Bits<{}> ahead{}[depth][packs] = {{}};" : "{} ahead{}[depth] = {{}};",
          name_of(s_.dtypes[operand]), i);
    });
    line("const auto fetch = [&](int d, Index index) {{");
    line("if (index >= rows) return;");
    line("const Index row = {};", in_order("index", nest_.row_count()));
    for_each_input(Pace::streamed, [&](int i, int operand) {
      line(is_wide(operand) ? "EACH_PACK ahead{}[d][k] = load({});" : "ahead{}[d] = *({});", i,
           address(operand));
    });
    line("}};");
    const bool has_ring = !s_.loads_in_batches();
    if (has_ring) line("EACH(d, depth) fetch(d, part * lines + d * step + line);");
    line("for (Index start = part * lines; start < rows; start += depth * step) {{");
    if (!has_ring) line("EACH(d, depth) fetch(d, start + d * step + line);");
    line("EACH(d, depth) {{");
    line("if (d > 0 && start + d * step >= rows) break;");
    line("const Index index = start + d * step + line;");
    line("const bool active = index < rows;");
    line("const Index row = {};", in_order("active ? index : start", nest_.row_count()));
    for_each_input(Pace::streamed, [&](int i, int operand) {
      if (!is_wide(operand)) return line("const auto b{0} = ahead{0}[d];", i);
      line("Bits<{}> b{}[packs];", name_of(s_.dtypes[operand]), i);
      line("EACH_PACK b{0}[k] = ahead{0}[d][k];", i);
    });
    if (has_ring) line("if (depth * step < rows) fetch(d, index + depth * step);");
    load_inputs(Pace::repeated);
    for (int i = 0; i < std::ssize(instructions_); ++i) {
      if (!nest_.is_wide[i]) instructions_[i].reduces() ? reduce(i) : define(i);
    }
    write_outputs();
    line("}}");
    line("}}");
    write_sums();
    line("}}");
    return std::move(text_);
  }

 private:
  template <class... Args>
  void line(std::string_view format, const Args&... args) {
    text_ += fmt::format(fmt::runtime(format), args...) + '\n';
  }

  bool is_wide(int operand) const { return nest_.columns.strides[operand] != 0; }

  template <class Body>
  void for_each_output(bool summed, const Body& body) const {
    for (int slot = 0; slot < std::ssize(nest_.is_summed); ++slot) {
      if (nest_.is_summed[slot] == summed) body(slot, s_.inputs + slot);
    }
  }

  /// The terms that turn `index` of these loops adds to an operand's address. Empty if it stays.
  static std::string offset(const std::vector<Loop>& loops, const char* index, int operand) {
    std::string terms;
    int64_t inner = 1;
    for (auto loop = loops.rbegin(); loop != loops.rend();) {
      // Other operands may keep loops apart that are one to this operand.
      const int64_t stride = loop->strides[operand];
      int64_t size = 1;
      while (loop != loops.rend() && loop->strides[operand] == stride * size)
        size *= (loop++)->size;
      if (stride != 0) {
        terms += fmt::format(" + {} / {}{} * {}", index, inner,
                             loop == loops.rend() ? "" : fmt::format(" % {}", size), stride);
      }
      inner *= size;
    }
    return terms;
  }

  /// Of the operand's pack `k` in this row, or of its one element.
  std::string address(int operand) const {
    std::string start = fmt::format("a{}{}", operand, offset(nest_.rows, "row", operand));
    if (!is_wide(operand)) return start;
    return fmt::format("{} + column[k] * {}", start, nest_.columns.strides[operand]);
  }

  bool needs_64_bits() const {
    int64_t largest =
        std::max(nest_.row_count() + 2 * s_.depth * s_.parts * s_.lines, nest_.columns.size);
    for (std::size_t operand = 0; operand < s_.dtypes.size(); ++operand) {
      int64_t span =
          nest_.columns.size * nest_.columns.strides[operand] + s_.parts * s_.part_strides[operand];
      for (const auto* loops : {&nest_.groups, &nest_.rows}) {
        for (const Loop& loop : *loops) span += (loop.size - 1) * loop.strides[operand];
      }
      largest = std::max(largest, span);
    }
    return largest >= int64_t{1} << 31;
  }

  void start() {
    line("using Real = {};", s_.real() == DType::f64 ? "double" : "float");
    line("using Index = {};", needs_64_bits() ? "unsigned long long" : "unsigned");
    line("constexpr int width = {}, packs = {}, lanes = {}, lines = {}, depth = {};", s_.width,
         s_.packs, s_.lanes, s_.lines, s_.depth);
    line("constexpr Index rows = {}, step = {};", nest_.row_count(), s_.parts * s_.lines);
    line("constexpr bool quick = {};", s_.is_quick());
    text_ += prelude::elements;
    text_ += prelude::reductions;
    line("struct Addresses {{ void* at[{}]; }};", s_.dtypes.size());
    line(R"(extern "C" __global__ void __launch_bounds__({}, {}) {}(Addresses addresses) {{)",
         s_.threads(), s_.resident, generated_kernel_name);
    line("__shared__ Real shared[lanes * lines * width];");
    line("const Index line = threadIdx.x / lanes;");
    line("const Index first_pack = Index(blockIdx.x % {}) * (lanes * packs);", s_.column_blocks);
    line("const Index own_pack = first_pack + threadIdx.x % lanes;");
    line("const Index part = blockIdx.x / {} % {};", s_.column_blocks, s_.parts);
    line(
        "const Index group = {};",
        in_order(fmt::format("blockIdx.x / {}", s_.column_blocks * s_.parts), nest_.group_count()));
    line("bool inside[packs];");
    line("Index column[packs];");
    line("EACH_PACK inside[k] = own_pack + k * lanes < {};", nest_.columns.size / s_.width);
    line("EACH_PACK column[k] = inside[k] ? (own_pack + k * lanes) * width : 0;");
    for (int operand = 0; operand < std::ssize(s_.dtypes); ++operand) {
      line("auto* const a{0} = static_cast<{1}*>(addresses.at[{0}]){2} + part * {3};", operand,
           name_of(s_.dtypes[operand]), offset(nest_.groups, "group", operand),
           s_.part_strides[operand]);
    }
    line("await_inputs();");
  }

  /// The end of a large tensor is what its last kernel left in the L2 cache. So a kernel that sums
  /// starts there, and leaves the start for the one that applies the sums.
  std::string in_order(const std::string& index, int64_t count) const {
    return nest_.has_sums() ? fmt::format("{} - ({})", count - 1, index) : index;
  }

  /// Calls `body(instruction, operand)`. All that are loaded ahead count as streamed.
  template <class Body>
  void for_each_input(Pace pace, const Body& body) const {
    for (int i = 0; i < std::ssize(instructions_); ++i) {
      if (instructions_[i].primitive != Primitive::input) continue;
      const int slot = instructions_[i].slot();
      if ((s_.is_loaded_ahead(slot) ? Pace::streamed : s_.pace_of(slot)) == pace) body(i, slot);
    }
  }

  void load_inputs(Pace pace) {
    for_each_input(pace, [&](int i, int operand) {
      if (!is_wide(operand)) return line("const auto b{} = *({});", i, address(operand));
      line("Bits<{}> b{}[packs];", name_of(s_.dtypes[operand]), i);
      line("EACH_PACK b{}[k] = load({});", i, address(operand));
    });
  }

  std::string expression(int i) const {
    const Instruction& instruction = instructions_[i];
    if (instruction.reduces())
      return fmt::format("across_lanes<{}>(r{}, shared)", name_of(instruction.primitive), i);
    if (instruction.primitive == Primitive::channel) return "Real(column[k] + v)";
    if (instruction.primitive != Primitive::input) return expression_of(instruction);
    if (!nest_.is_wide[i]) return fmt::format("widen(b{})", i);
    return fmt::format("widen(unpack<{}>(b{}[k]).at[v])", name_of(s_.dtypes[instruction.slot()]),
                       i);
  }

  void define(int i) { line("const Real t{} = {};", i, expression(i)); }

  /// Defines, for element `v` of pack `k`, all wide values that these instructions need. Each loop
  /// does so again, and the compiler keeps those that it has registers for.
  void define_wide(const std::vector<int>& wanted) {
    std::vector<bool> is_needed(instructions_.size());
    for (const int i : wanted) is_needed[i] = true;
    for (auto i = std::ssize(instructions_) - 1; i >= 0; --i) {
      if (!is_needed[i] || !nest_.is_wide[i]) continue;
      for (const int operand : instructions_[i].operands) is_needed[operand] = true;
    }
    for (int i = 0; i < std::ssize(instructions_); ++i) {
      if (is_needed[i] && nest_.is_wide[i]) define(i);
    }
  }

  void reduce(int i) {
    const Instruction& instruction = instructions_[i];
    line("Real r{} = {};", i,
         literal(instruction.primitive == Primitive::sum_channels ? 0 : -INFINITY));
    line("EACH_PACK EACH(v, width) {{");
    define_wide(instruction.operands);
    line("if (inside[k]) r{0} = {1}(r{0}, t{2});", i, name_of(instruction.primitive),
         instruction.operands[0]);
    line("}}");
    define(i);
  }

  void write_outputs() {
    const std::vector<int>& results = s_.formula.outputs;
    line("EACH_PACK {{");
    for_each_output(false, [&](int slot, int operand) {
      if (is_wide(operand)) line("Pack<{}> y{};", name_of(s_.dtypes[operand]), slot);
    });
    line("EACH(v, width) {{");
    define_wide(results);
    for_each_output(false, [&](int slot, int operand) {
      if (is_wide(operand)) line("put(y{}.at[v], t{});", slot, results[slot]);
    });
    for_each_output(true, [&](int slot, int operand) {
      if (is_wide(operand)) line("if (active) s{}[k][v] += t{};", slot, results[slot]);
    });
    line("}}");
    for_each_output(false, [&](int slot, int operand) {
      if (is_wide(operand))
        line("if (active && inside[k]) store({}, y{});", address(operand), slot);
    });
    line("}}");
    for_each_output(false, [&](int slot, int operand) {
      if (!is_wide(operand))
        line("if (active && own_pack == 0) put(*({}), t{});", address(operand), results[slot]);
    });
    for_each_output(true, [&](int slot, int operand) {
      if (!is_wide(operand)) line("if (active) s{} += t{};", slot, results[slot]);
    });
  }

  void write_sums() {
    for_each_output(true, [&](int slot, int operand) {
      if (!is_wide(operand))
        return line("write_sums<1>(&s{}, shared, a{}, 0, first_pack, 1);", slot, operand);
      line(
          "EACH_PACK write_sums<width>(s{}[k], shared, a{}, {}, (first_pack + k * lanes) * width, "
          "{});",
          slot, operand, nest_.columns.strides[operand], nest_.columns.size);
    });
  }

  const Schedule& s_;
  const LoopNest& nest_;
  const std::vector<Instruction>& instructions_;
  std::string text_;
};

GeneratedStage stage_of(const Schedule& schedule) {
  return {Writer(schedule).write(), schedule.blocks(), schedule.threads(), schedule.places};
}

}  // namespace

GeneratedPlan formula_plan(const Problem& problem, int multiprocessors) {
  GeneratedPlan plan;
  for (const Schedule& schedule : schedules_for(problem, multiprocessors, plan.scratch_bytes))
    plan.stages.push_back(stage_of(schedule));
  return plan;
}

GeneratedStage adding_rows(int64_t rows, int64_t columns, DType dtype, OperandPlace totals) {
  const Problem problem{
      &per_channel_sum_op, {}, {{DType::f32, {rows, columns}}}, {{dtype, {columns}}}};
  Schedule schedule = unsplit_schedule(problem);
  schedule.places = {temporary_at(0), totals};
  return stage_of(schedule);
}

}  // namespace convolt::cuda
