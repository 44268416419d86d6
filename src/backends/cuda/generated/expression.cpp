#include "backends/cuda/generated/expression.hpp"

#include <cmath>

#include "backends/cuda/generated/plan.hpp"
#include "core/fail.hpp"
#include "ir/formula_builder.hpp"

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

std::string constants_text(Constants constants) {
  std::string text;
  for (const auto& [name, value] : constants)
    text += fmt::format("constexpr int {} = {};\n", name, value);
  return text;
}

std::string constants_text(int addresses, Constants constants) {
  return fmt::format("using Real = float;\nstruct Addresses {{ void* at[{}]; }};\n{}", addresses,
                     constants_text(constants));
}

std::string entry_text(std::string_view function, int64_t threads, int64_t resident_blocks) {
  return fmt::format(
      R"(extern "C" __global__ void __launch_bounds__({}, {}) {}(Addresses addresses) {{ {}(addresses); }})",
      threads, resident_blocks, generated_kernel_name, function);
}

std::string activation_text(std::string_view name, const Activation& activation) {
  std::string text = fmt::format("__device__ inline Real {}(Real t0) {{\n", name);
  // The formulas' comparisons would take twice the instructions.
  if (activation.kind == Activation::Kind::relu) return text + "return larger(t0, 0);\n}\n";
  if (activation.kind == Activation::Kind::relu6)
    return text + "return smaller(larger(t0, 0), 6);\n}\n";
  FormulaBuilder builder({{DType::f32, {1, 1}}});
  const Formula formula = builder.finish({}, {activation.formula(builder.input())});
  for (std::size_t i = 1; i < formula.instructions.size(); ++i)
    text += fmt::format("const Real t{} = {};\n", i, expression_of(formula.instructions[i]));
  return text + fmt::format("return t{};\n}}\n", formula.outputs[0]);
}

}  // namespace convolt::cuda
