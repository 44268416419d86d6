#include <numbers>
#include <numeric>

#include "ops/definition.hpp"
#include "ops/formula/formula.hpp"

namespace convolt {

OnnxNames formula_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& inputs) {
  const auto formula = problem.attrs.get<Formula>();
  const TensorType y = problem.output().with(domain_of(problem));
  const auto translate = [&](const Instruction& instruction, const OnnxNames& x) -> std::string {
    const auto choice = [&](const char* comparison) {
      return onnx.add("Where", {onnx.add(comparison, {x[0], x[1]}), x[2], x[3]});
    };
    switch (instruction.primitive) {
      case Primitive::input: {
        const std::string& name = inputs[instruction.slot()];
        const int rank = problem.input(instruction.slot()).rank();
        return rank == 1 ? onnx.by_channel(name, y) : onnx.with_axes(name, rank, y.rank());
      }
      case Primitive::constant: return onnx.scalar(instruction.value);
      case Primitive::channel: {
        Tensor indices({y.shape[1]});
        std::iota(indices.values().begin(), indices.values().end(), 0);
        return onnx.by_channel(onnx.constant(indices), y);
      }
      case Primitive::exp: return onnx.add("Exp", x);
      case Primitive::expm1: return onnx.add("Sub", {onnx.add("Exp", x), onnx.scalar(1)});
      case Primitive::log: return onnx.add("Log", x);
      case Primitive::rsqrt: return onnx.add("Reciprocal", {onnx.add("Sqrt", x)});
      case Primitive::sqrt: return onnx.add("Sqrt", x);
      case Primitive::floor: return onnx.add("Floor", x);
      case Primitive::tanh: return onnx.add("Tanh", x);
      case Primitive::sigmoid: return onnx.add("Sigmoid", x);
      case Primitive::softplus: return onnx.add("Softplus", x);
      case Primitive::normal_cdf: {
        const std::string erf =
            onnx.add("Erf", {onnx.add("Div", {x[0], onnx.scalar(std::numbers::sqrt2)})});
        return onnx.add("Mul", {onnx.add("Add", {erf, onnx.scalar(1)}), onnx.scalar(0.5)});
      }
      case Primitive::add: return onnx.add("Add", x);
      case Primitive::subtract: return onnx.add("Sub", x);
      case Primitive::multiply: return onnx.add("Mul", x);
      case Primitive::divide: return onnx.add("Div", x);
      case Primitive::remainder: return onnx.add("Mod", x, {{"fmod", int64_t{1}}});
      case Primitive::if_less: return choice("Less");
      case Primitive::if_at_most: return choice("LessOrEqual");
      case Primitive::if_equal: return choice("Equal");
      case Primitive::sum_channels: return onnx.add("ReduceSum", {x[0], onnx.integers({1})});
      case Primitive::max_channels: return onnx.add("ReduceMax", x, {{"axes", Ints{1}}});
    }
    fail(ErrorCode::internal, "a formula has an unknown instruction");
  };
  OnnxNames names;
  for (const Instruction& instruction : formula.instructions) {
    OnnxNames operands;
    for (const int operand : instruction.operands) operands.push_back(names[operand]);
    names.push_back(translate(instruction, operands));
  }
  return {names[formula.outputs[0]]};
}

}  // namespace convolt
