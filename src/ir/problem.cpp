#include "ir/problem.hpp"

#include <fmt/core.h>

#include "ir/formula.hpp"

namespace convolt {
namespace {

const TensorType& type_at(const std::vector<TensorType>& types, int slot) {
  static const TensorType absent;
  return slot < std::ssize(types) ? types[slot] : absent;
}

std::string list_types(const std::vector<TensorType>& types) {
  std::string text;
  for (const TensorType& type : types) text += (text.empty() ? "" : ", ") + to_string(type);
  return text;
}

}  // namespace

const TensorType& Problem::input(int slot) const { return type_at(inputs, slot); }

const TensorType& Problem::output(int slot) const { return type_at(outputs, slot); }

std::optional<Formula> Problem::formula() const {
  if (op->formula == nullptr) return {};
  return op->formula(*this);
}

std::string to_string(const Problem& problem) {
  return fmt::format("{} {{{}}} ({}) -> ({})", problem.op->name, to_string(problem.attrs),
                     list_types(problem.inputs), list_types(problem.outputs));
}

}  // namespace convolt
