#include "ir/formula_builder.hpp"

#include <algorithm>

#include "core/fail.hpp"

namespace convolt {

Term apply_primitive(Primitive primitive, const std::vector<Term>& operands) {
  Instruction instruction{primitive};
  if (instruction.reduces() && operands[0].channels_ == 1) return operands[0];
  const auto is_number = [](const Term& term) { return term.builder_ == nullptr; };
  const auto first = std::ranges::find_if_not(operands, is_number);
  if (first == operands.end()) fail(ErrorCode::internal, "a formula computes with numbers alone");
  if (primitive == Primitive::multiply) {
    const auto is_one = [&](const Term& term) { return is_number(term) && term.number_ == 1; };
    if (std::ranges::any_of(operands, is_one)) return *first;
  }
  int64_t channels = 1;
  for (const Term& operand : operands) {
    instruction.operands.push_back(first->builder_->index_of(operand));
    channels = std::max(channels, operand.channels_);
  }
  if (primitive == Primitive::add || primitive == Primitive::multiply)
    std::ranges::sort(instruction.operands);
  return first->builder_->add(instruction, instruction.reduces() ? 1 : channels);
}

Term Term::channel() const { return builder_->channel(channels_); }

Term FormulaBuilder::input(int slot) {
  return add({Primitive::input, {}, static_cast<double>(slot)},
             shape_in_domain(inputs_.at(slot), 2)[1]);
}

Term FormulaBuilder::channel(int64_t count) {
  return add({count > 1 ? Primitive::channel : Primitive::constant}, count);
}

std::vector<Term> FormulaBuilder::splice(const Formula& formula, const std::vector<Term>& inputs,
                                         int64_t channels) {
  std::vector<Term> terms;
  for (const Instruction& instruction : formula.instructions) {
    std::vector<Term> operands;
    operands.reserve(instruction.operands.size());
    for (const int operand : instruction.operands) operands.push_back(terms[operand]);
    if (instruction.primitive == Primitive::input) {
      terms.push_back(inputs[instruction.slot()]);
    } else if (instruction.primitive == Primitive::channel) {
      terms.push_back(channel(channels));
    } else if (instruction.primitive == Primitive::constant) {
      terms.push_back(add(instruction, 1));
    } else if (instruction.primitive == Primitive::sum_channels && operands[0].channels_ == 1) {
      // What was an input with all channels has become a term that is the same in each.
      terms.push_back(operands[0] * static_cast<double>(channels));
    } else {
      terms.push_back(apply_primitive(instruction.primitive, operands));
    }
  }
  return terms;
}

Formula FormulaBuilder::finish(std::string name, const std::vector<Term>& outputs) {
  Formula formula{std::move(name)};
  for (const Term& output : outputs) formula.outputs.push_back(index_of(output));
  std::vector<bool> is_needed(instructions_.size());
  for (const int output : formula.outputs) is_needed[output] = true;
  for (auto i = std::ssize(instructions_) - 1; i >= 0; --i) {
    if (!is_needed[i]) continue;
    for (const int operand : instructions_[i].operands) is_needed[operand] = true;
  }
  std::vector<int> places(instructions_.size());
  for (std::size_t i = 0; i < instructions_.size(); ++i) {
    if (!is_needed[i]) continue;
    places[i] = static_cast<int>(formula.instructions.size());
    for (int& operand : formula.instructions.emplace_back(instructions_[i]).operands)
      operand = places[operand];
  }
  for (int& output : formula.outputs) output = places[output];
  return formula;
}

int FormulaBuilder::index_of(const Term& term) {
  return (term.builder_ != nullptr ? term : add({Primitive::constant, {}, term.number_}, 1)).index_;
}

Term FormulaBuilder::add(const Instruction& instruction, int64_t channels) {
  const auto index = std::ranges::find(instructions_, instruction) - instructions_.begin();
  if (index == std::ssize(instructions_)) instructions_.push_back(instruction);
  return {this, static_cast<int>(index), channels};
}

}  // namespace convolt
