#include "backends/cuda/generated/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backends/cuda/generated/prelude.hpp"

namespace convolt::cuda {
namespace {

std::string literal(double value) {
  if (std::isnan(value)) return "Real(infinity() - infinity())";
  if (std::isinf(value)) return value > 0 ? "Real(infinity())" : "Real(-infinity())";
  return fmt::format("Real({:#})", value);
}

/// In its text, operand N is `aN`, instruction N is `tN`, and what it loads `xN`. Output N has the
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
    load_inputs(false);
    for_each_output(true, [&](int slot, int operand) {
      line(is_wide(operand) ? "Real s{}[packs][width] = {{}};" : "Real s{} = 0;", slot);
    });
    line("for (Index first = part * lines; first < {}; first += {}) {{", nest_.row_count(),
         s_.parts * s_.lines);
    line("const bool active = first + line < {};", nest_.row_count());
    line("const Index row = active ? first + line : first;");
    load_inputs(true);
    for (int i = 0; i < std::ssize(instructions_); ++i) {
      if (!nest_.is_wide[i]) instructions_[i].reduces() ? reduce(i) : define(i);
    }
    write_outputs();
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
    for (auto loop = loops.rbegin(); loop != loops.rend(); inner *= (loop++)->size) {
      if (loop->strides[operand] == 0) continue;
      const bool is_outermost = loop + 1 == loops.rend();
      terms +=
          fmt::format(" + {} / {}{} * {}", index, inner,
                      is_outermost ? "" : fmt::format(" % {}", loop->size), loop->strides[operand]);
    }
    return terms;
  }

  /// The operand's pack `k` in this row, or its one element.
  std::string place(int operand) const {
    const std::string start = fmt::format("a{}{}", operand, offset(nest_.rows, "row", operand));
    if (!is_wide(operand)) return fmt::format("*({})", start);
    return fmt::format("pack_at({} + column[k] * {})", start, nest_.columns.strides[operand]);
  }

  bool needs_64_bits() const {
    int64_t largest = std::max(nest_.row_count() + s_.parts * s_.lines, nest_.columns.size);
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
    line("constexpr int width = {}, packs = {}, lanes = {}, lines = {};", s_.width, s_.packs,
         s_.lanes, s_.lines);
    text_ += prelude::helpers;
    line("struct Addresses {{ void* at[{}]; }};", s_.dtypes.size());
    line(R"(extern "C" __global__ void __launch_bounds__({}) {}(Addresses addresses) {{)",
         s_.threads(), generated_kernel_name);
    line("__shared__ Real shared[lanes * lines * width];");
    line("const Index line = threadIdx.x / lanes;");
    line("const Index first_pack = Index(blockIdx.x % {}) * (lanes * packs);", s_.column_blocks);
    line("const Index own_pack = first_pack + threadIdx.x % lanes;");
    line("const Index part = blockIdx.x / {} % {};", s_.column_blocks, s_.parts);
    line("const Index group = blockIdx.x / {};", s_.column_blocks * s_.parts);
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

  /// Those that change from row to row, or the others.
  void load_inputs(bool moving) {
    for (int i = 0; i < std::ssize(instructions_); ++i) {
      if (instructions_[i].primitive != Primitive::input) continue;
      const int operand = instructions_[i].slot();
      if (offset(nest_.rows, "row", operand).empty() == moving) continue;
      if (is_wide(operand)) {
        line("Pack<{}> x{}[packs];", name_of(s_.dtypes[operand]), i);
        line("EACH_PACK x{}[k] = {};", i, place(operand));
      } else {
        line("const auto x{} = {};", i, place(operand));
      }
    }
  }

  std::string expression(int i) const {
    const Instruction& instruction = instructions_[i];
    const std::vector<int>& t = instruction.operands;
    const auto infix = [&](const char* sign) {
      return fmt::format("t{} {} t{}", t[0], sign, t[1]);
    };
    const auto choice = [&](const char* sign) {
      return fmt::format("{} ? t{} : t{}", infix(sign), t[2], t[3]);
    };
    switch (instruction.primitive) {
      case Primitive::input:
        return fmt::format("widen(x{}{})", i, nest_.is_wide[i] ? "[k].at[v]" : "");
      case Primitive::constant: return literal(instruction.value);
      case Primitive::channel: return "Real(column[k] + v)";
      case Primitive::exp:
      case Primitive::expm1:
      case Primitive::log:
      case Primitive::sqrt:
      case Primitive::rsqrt:
      case Primitive::floor:
      case Primitive::tanh:
      case Primitive::sigmoid:
      case Primitive::softplus:
      case Primitive::normal_cdf:
        return fmt::format("{}(t{})", name_of(instruction.primitive), t[0]);
      case Primitive::add: return infix("+");
      case Primitive::subtract: return infix("-");
      case Primitive::multiply: return infix("*");
      case Primitive::divide: return infix("/");
      case Primitive::if_less: return choice("<");
      case Primitive::if_at_most: return choice("<=");
      case Primitive::if_equal: return choice("==");
      case Primitive::sum_channels:
      case Primitive::max_channels: break;
    }
    return fmt::format("across_lanes<{}>(r{}, shared)", name_of(instruction.primitive), i);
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
      if (is_wide(operand)) line("if (active && inside[k]) {} = y{};", place(operand), slot);
    });
    line("}}");
    for_each_output(false, [&](int slot, int operand) {
      if (!is_wide(operand))
        line("if (active && own_pack == 0) put({}, t{});", place(operand), results[slot]);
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

}  // namespace

std::string_view gpu_intrinsics() { return prelude::intrinsics; }

std::string source_of(const Schedule& schedule) { return Writer(schedule).write(); }

}  // namespace convolt::cuda
