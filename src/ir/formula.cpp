#include "ir/formula.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace convolt {
namespace {

/// `values` has an entry for each of the operand's axes.
Ints placed_in_domain(Ints values, std::size_t rank, int64_t filling) {
  if (values.size() == 1) values.insert(values.begin(), filling);
  values.resize(rank, filling);
  return values;
}

}  // namespace

std::string_view name_of(Primitive primitive) {
  switch (primitive) {
    case Primitive::input: return "input";
    case Primitive::constant: return "constant";
    case Primitive::channel: return "channel";
    case Primitive::exp: return "exp";
    case Primitive::expm1: return "expm1";
    case Primitive::log: return "log";
    case Primitive::sqrt: return "sqrt";
    case Primitive::rsqrt: return "rsqrt";
    case Primitive::floor: return "floor";
    case Primitive::tanh: return "tanh";
    case Primitive::sigmoid: return "sigmoid";
    case Primitive::softplus: return "softplus";
    case Primitive::normal_cdf: return "normal_cdf";
    case Primitive::add: return "add";
    case Primitive::subtract: return "subtract";
    case Primitive::multiply: return "multiply";
    case Primitive::divide: return "divide";
    case Primitive::remainder: return "remainder";
    case Primitive::if_less: return "if_less";
    case Primitive::if_at_most: return "if_at_most";
    case Primitive::if_equal: return "if_equal";
    case Primitive::sum_channels: return "sum_channels";
    case Primitive::max_channels: return "max_channels";
  }
  return {};
}

bool Formula::knows_channels() const {
  return std::ranges::any_of(instructions, [](const Instruction& instruction) {
    return instruction.reduces() || instruction.primitive == Primitive::channel;
  });
}

void write_field(std::string& text, const Formula& formula) {
  text += '{';
  for (int i = 0; const auto& [primitive, operands, value] : formula.instructions) {
    text += fmt::format("{}={}(", i++, name_of(primitive));
    text += operands.empty() ? fmt::format("{}) ", value)
                             : fmt::format("{}) ", fmt::join(operands, ","));
  }
  text += fmt::format("-> {}}}", fmt::join(formula.outputs, ","));
}

Shape shape_in_domain(const TensorType& type, std::size_t rank) {
  return placed_in_domain(type.shape, rank, 1);
}

Ints strides_in_domain(const TensorType& type, std::size_t rank) {
  Ints strides = strides_of(type);
  for (int axis = 0; axis < type.rank(); ++axis) {
    if (type.shape[axis] == 1) strides[axis] = 0;
  }
  return placed_in_domain(strides, rank, 0);
}

Shape domain_of(const Problem& problem) {
  Shape domain{1, 1};
  for (const Types* types : {&problem.inputs, &problem.outputs}) {
    for (const TensorType& type : *types) {
      if (!type.present()) continue;
      domain.resize(std::max(domain.size(), type.shape.size()), 1);
      std::ranges::transform(domain, shape_in_domain(type, domain.size()), domain.begin(),
                             std::ranges::max);
    }
  }
  return domain;
}

Ints summed_axes(const TensorType& output, const Shape& domain) {
  const Shape shape = shape_in_domain(output, domain.size());
  Ints axes;
  for (int64_t axis = 0; axis < std::ssize(domain); ++axis) {
    if (axis != 1 && shape[axis] < domain[axis]) axes.push_back(axis);
  }
  return axes;
}

}  // namespace convolt
