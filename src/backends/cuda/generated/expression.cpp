#include "backends/cuda/generated/expression.hpp"

#include <cmath>

#include "core/fail.hpp"

namespace convolt::cuda {

std::string literal(double value) {
  if (std::isnan(value)) return "Real(infinity() - infinity())";
  if (std::isinf(value)) return value > 0 ? "Real(infinity())" : "Real(-infinity())";
  return fmt::format("Real({:#})", value);
}

std::string expression_of(const Instruction& instruction) {
  const std::vector<int>& t = instruction.operands;
  const auto infix = [&](const char* sign) { return fmt::format("t{} {} t{}", t[0], sign, t[1]); };
  const auto choice = [&](const char* sign) {
    return fmt::format("{} ? t{} : t{}", infix(sign), t[2], t[3]);
  };
  switch (instruction.primitive) {
    case Primitive::constant: return literal(instruction.value);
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
      return fmt::format("math::{}(t{})", name_of(instruction.primitive), t[0]);
    case Primitive::add: return infix("+");
    case Primitive::subtract: return infix("-");
    case Primitive::multiply: return infix("*");
    case Primitive::divide: return infix("/");
    case Primitive::remainder: return fmt::format("fmod(t{}, t{})", t[0], t[1]);
    case Primitive::if_less: return choice("<");
    case Primitive::if_at_most: return choice("<=");
    case Primitive::if_equal: return choice("==");
    case Primitive::input:
    case Primitive::channel:
    case Primitive::sum_channels:
    case Primitive::max_channels: break;
  }
  fail(ErrorCode::internal, "'{}' depends on its kernel", name_of(instruction.primitive));
}

}  // namespace convolt::cuda
