// The reference loop of a formula. It works on one row at a time: all channels of one position.

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"

namespace convolt {
namespace {

using Row = std::vector<double>;

/// Finds an operand's elements among the doubles of `Operands`.
class Locator {
 public:
  Locator(const TensorType& type, const Shape& domain)
      : rows_(domain),
        strides_(strides_in_domain(type.with(Layout::channels_first), domain.size())) {
    rows_[1] = 1;
  }

  int64_t offset(int64_t row, int64_t channel) const {
    int64_t offset = channel * strides_[1];
    for (std::size_t axis = rows_.size(); axis-- > 0; row /= rows_[axis])
      offset += row % rows_[axis] * strides_[axis];
    return offset;
  }

 private:
  Shape rows_;
  Ints strides_;
};

void compute(const Instruction& instruction, const std::vector<Row>& rows, Row& result) {
  const auto operand = [&](int i) -> const Row& { return rows[instruction.operands[i]]; };
  const auto each = [&](const auto& value) {
    for (std::size_t c = 0; c < result.size(); ++c) result[c] = value(c);
  };
  const auto unary = [&](const auto& f) { each([&](std::size_t c) { return f(operand(0)[c]); }); };
  const auto binary = [&](const auto& f) {
    each([&](std::size_t c) { return f(operand(0)[c], operand(1)[c]); });
  };
  const auto choice = [&](const auto& holds) {
    each([&](std::size_t c) { return operand(holds(operand(0)[c], operand(1)[c]) ? 2 : 3)[c]; });
  };
  const auto fill = [&](double value) { std::ranges::fill(result, value); };
  switch (instruction.primitive) {
    case Primitive::input: return;  // It has been loaded.
    case Primitive::constant: return fill(instruction.value);
    case Primitive::channel: return std::iota(result.begin(), result.end(), 0);
    case Primitive::exp: return unary([](double a) { return std::exp(a); });
    case Primitive::expm1: return unary([](double a) { return std::expm1(a); });
    case Primitive::log: return unary([](double a) { return std::log(a); });
    case Primitive::rsqrt: return unary([](double a) { return 1 / std::sqrt(a); });
    case Primitive::sqrt: return unary([](double a) { return std::sqrt(a); });
    case Primitive::floor: return unary([](double a) { return std::floor(a); });
    case Primitive::tanh: return unary([](double a) { return std::tanh(a); });
    case Primitive::sigmoid: return unary([](double a) { return 1 / (1 + std::exp(-a)); });
    case Primitive::softplus:
      return unary([](double a) { return (a > 0 ? a : 0) + std::log1p(std::exp(-std::abs(a))); });
    case Primitive::normal_cdf:
      return unary([](double a) { return std::erfc(-a / std::numbers::sqrt2) / 2; });
    case Primitive::add: return binary(std::plus());
    case Primitive::subtract: return binary(std::minus());
    case Primitive::multiply: return binary(std::multiplies());
    case Primitive::divide: return binary(std::divides());
    case Primitive::remainder: return binary([](double a, double b) { return std::fmod(a, b); });
    case Primitive::if_less: return choice(std::less());
    case Primitive::if_at_most: return choice(std::less_equal());
    case Primitive::if_equal: return choice(std::equal_to());
    case Primitive::sum_channels: return fill(std::reduce(operand(0).begin(), operand(0).end()));
    case Primitive::max_channels: return fill(std::ranges::max(operand(0)));
  }
}

}  // namespace

void evaluate_formula(Operands& operands) {
  const Problem& problem = operands.problem();
  const auto formula = problem.attrs.get<Formula>();
  const Shape domain = domain_of(problem);
  std::vector<Locator> inputs;
  std::vector<Locator> outputs;
  for (const TensorType& type : problem.inputs) inputs.emplace_back(type, domain);
  for (const TensorType& type : problem.outputs) outputs.emplace_back(type, domain);

  std::vector<Row> rows(formula.instructions.size(), Row(domain[1]));
  for (int64_t row = 0, count = element_count(domain) / domain[1]; row < count; ++row) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const Instruction& instruction = formula.instructions[i];
      compute(instruction, rows, rows[i]);
      if (instruction.primitive != Primitive::input) continue;
      const auto values = operands.input(instruction.slot());
      for (int64_t c = 0; c < domain[1]; ++c)
        rows[i][c] = values[inputs[instruction.slot()].offset(row, c)];
    }
    for (int slot = 0; slot < std::ssize(outputs); ++slot) {
      const auto values = operands.output(slot);
      for (int64_t c = 0, end = shape_in_domain(problem.output(slot), 2)[1]; c < end; ++c)
        values[outputs[slot].offset(row, c)] += rows[formula.outputs[slot]][c];
    }
  }
}

}  // namespace convolt
