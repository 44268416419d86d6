#include "backends/cpu/formula/tile_program.hpp"

#include <algorithm>
#include <map>

namespace convolt::cpu {
namespace {

using Action = TileProgram::Action;
using Step = TileProgram::Step;

/// A handful of wide values then fill a cache of 32 KiB.
constexpr int64_t tile_floats = 1024;

class Compiler {
 public:
  Compiler(const Problem& problem, int64_t lanes)
      // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only formulas come here
      : formula_(problem.formula().value()),
        first_output_(static_cast<int>(problem.inputs.size())),
        lanes_(lanes),
        program_{LoopNest::of(formula_, problem)},
        nest_(program_.nest) {
    const int64_t columns = nest_.columns.size;
    const bool is_whole = formula_.knows_channels() || columns <= 2 * tile_floats;
    program_.width = is_whole ? columns : tile_floats;
    program_.rows = std::clamp<int64_t>(tile_floats / program_.width, 1, nest_.rows.back().size);
    program_.values.resize(formula_.instructions.size());
  }

  TileProgram take() {
    for (int i = 0; i < std::ssize(formula_.instructions); ++i) {
      const int written = define(i);
      for (int slot = 0; slot < std::ssize(formula_.outputs); ++slot) {
        if (formula_.outputs[slot] == i && first_output_ + slot != written) deliver(i, slot);
      }
    }
    share_registers();
    fetch_ahead();
    return std::move(program_);
  }

 private:
  bool is_wide(int operand) const { return nest_.columns.strides[operand] != 0; }
  int64_t row_stride(int operand) const { return nest_.rows.back().strides[operand]; }

  /// Whether a tile of the operand lies as a value does.
  bool is_dense(int operand) const {
    return program_.rows == 1 || row_stride(operand) == (is_wide(operand) ? program_.width : 1);
  }

  int new_value() {
    program_.values.emplace_back();
    return static_cast<int>(program_.values.size()) - 1;
  }

  int64_t new_register(int64_t floats) {
    const int64_t offset = program_.register_floats;
    // Whole cache lines, with room for the end of a spread's last vector.
    program_.register_floats += round_up(floats + lanes_ - 1, 16);
    return offset;
  }

  int64_t floats_of(bool wide) const { return program_.rows * (wide ? program_.width : 1); }

  /// Gives the value a register that no other uses.
  void reserve(int value, bool wide, bool is_uniform = false) {
    program_.values[value] = {new_register(is_uniform ? lanes_ : floats_of(wide)), is_uniform};
  }

  /// Adds the steps that make an instruction's value. Returns the operand that they write, or -1.
  int define(int i) {
    const Instruction& instruction = formula_.instructions[i];
    const bool wide = nest_.is_wide[i];
    if (instruction.primitive == Primitive::constant) {
      reserve(i, false, true);
      program_.constants.emplace_back(i, static_cast<float>(instruction.value));
    } else if (instruction.primitive == Primitive::channel) {
      reserve(program_.channel = i, true);
    } else if (instruction.primitive == Primitive::input) {
      const int operand = instruction.slot();
      const Action action = is_dense(operand)          ? Action::point
                            : row_stride(operand) == 0 ? Action::repeat
                                                       : Action::gather;
      if (action == Action::repeat) reserve(i, wide);
      program_.steps.push_back({action, wide, i, {}, operand});
    } else {
      return compute(i);
    }
    return -1;
  }

  int compute(int i) {
    const Instruction& instruction = formula_.instructions[i];
    Step step{Action::compute,      nest_.is_wide[i], i, instruction.operands, -1,
              instruction.primitive};
    for (int& source : step.sources) {
      if (step.is_wide && !program_.values[source].is_uniform)
        source = widened(source, program_.rows == 1);
    }
    int written = -1;
    for (int slot = 0; slot < std::ssize(formula_.outputs) && written < 0; ++slot) {
      const int operand = first_output_ + slot;
      if (formula_.outputs[slot] != i || nest_.is_summed[slot]) continue;
      if (is_wide(operand) != step.is_wide || !is_dense(operand)) continue;
      program_.steps.push_back({Action::point, step.is_wide, i, {}, written = operand});
    }
    program_.steps.push_back(step);
    return written;
  }

  int widened(int i, bool is_uniform) {
    if (nest_.is_wide[i]) return i;
    const auto [place, is_new] = widened_.try_emplace({i, is_uniform});
    if (!is_new) return place->second;
    place->second = new_value();
    if (is_uniform) reserve(place->second, true, true);
    program_.steps.push_back({Action::spread, true, place->second, {i}});
    return place->second;
  }

  void deliver(int i, int slot) {
    const int operand = first_output_ + slot;
    const bool wide = is_wide(operand);
    const int source = wide ? widened(i, false) : i;
    if (!nest_.is_summed[slot])
      return program_.steps.push_back({Action::scatter, wide, -1, {source}, operand});
    const int sums = new_value();
    reserve(sums, wide);
    program_.steps.push_back({Action::accumulate, wide, sums, {source}, operand});
  }

  /// Gives registers to the values that still need one. A wide one is used again as soon as it is
  /// free, even by the step that reads it last.
  void share_registers() {
    std::vector<const Step*> last_reader(program_.values.size());
    std::vector<bool> has_place(program_.values.size());
    for (const Step& step : program_.steps) {
      for (const int source : step.sources) last_reader[source] = &step;
      if (step.action == Action::point) has_place[step.target] = true;
    }
    Ints free;
    std::vector<bool> is_lent(program_.values.size());
    for (const Step& step : program_.steps) {
      for (const int source : step.sources) {
        if (last_reader[source] != &step || !is_lent[source]) continue;
        is_lent[source] = false;
        free.push_back(program_.values[source].offset);
      }
      if (step.target < 0 || has_place[step.target] || program_.values[step.target].offset >= 0)
        continue;
      if (!step.is_wide || free.empty()) {
        reserve(step.target, step.is_wide);
      } else {
        program_.values[step.target].offset = free.back();
        free.pop_back();
      }
      is_lent[step.target] = step.is_wide;
    }
  }

  /// The processor fetches ahead only in the step that streams a tensor. So that memory also works
  /// during the others, each of them asks for the next tile of one operand.
  void fetch_ahead() {
    std::vector<int> streams;
    for (const Step& step : program_.steps) {
      const bool moves = step.operand >= 0 &&
                         (row_stride(step.operand) != 0 || program_.width < nest_.columns.size);
      if (step.action == Action::point && step.is_wide && moves) streams.push_back(step.operand);
    }
    std::vector<Step*> passes;
    for (Step& step : program_.steps) {
      if (step.action == Action::compute && step.is_wide) passes.push_back(&step);
    }
    if (passes.size() < 2) return;
    for (std::size_t i = 0; i < streams.size(); ++i)
      passes[i * passes.size() / streams.size()]->operand = streams[i];
  }

  Formula formula_;
  int first_output_;  ///< Among the operands.
  int64_t lanes_;
  TileProgram program_;
  const LoopNest& nest_;
  std::map<std::pair<int, bool>, int> widened_;  ///< By instruction, and whether it is uniform.
};

}  // namespace

TileProgram TileProgram::of(const Problem& problem, int64_t lanes) {
  return Compiler(problem, lanes).take();
}

}  // namespace convolt::cpu
