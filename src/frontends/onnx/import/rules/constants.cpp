// The operators whose results are known before anything runs, and If on such a result.

#include <cmath>

#include "frontends/onnx/import/call.hpp"
#include "frontends/onnx/import/movement.hpp"

namespace convolt::onnx {
namespace {

Operand floats(const std::vector<double>& values, const Shape& shape) {
  return Operand::constant(Tensor::from(values, shape).to(DType::f32), Kind::floating);
}

Operand whole_number(int64_t value) {
  return Operand::constant(Tensor::from(Ints{value}, {}), Kind::integer);
}

OperandList constant(Call& call) {
  if (call.has("value_int")) return {whole_number(call.get<int64_t>("value_int"))};
  if (call.has("value_ints")) return {Operand::list(call.get<Ints>("value_ints"))};
  if (call.has("value_float")) return {floats({call.get<double>("value_float")}, {})};
  if (!call.has("value_floats")) return {constant_of(call.get<TensorProto>("value"))};
  const auto values = call.get<std::vector<double>>("value_floats");
  return {floats(values, {std::ssize(values)})};
}

OperandList constant_of_shape(Call& call) {
  const Shape shape = call.constant(0).integers();
  element_count(shape);  // Refuses a negative size.
  const Operand value =
      call.has("value") ? constant_of(call.get<TensorProto>("value")) : floats({0}, {});
  return {expanded(call.assembler, reshaped(call.assembler, value, {}), shape)};
}

OperandList shape(Call& call) {
  const Operand& x = call.input();
  const auto place = [&](int64_t given) {
    return std::clamp<int64_t>(given < 0 ? given + x.rank() : given, 0, x.rank());
  };
  const Ints axes = range(place(call.integer("start", 0)), place(call.integer("end", x.rank())));
  return {Operand::list(sizes_of(axes, x.shape))};
}

OperandList size(Call& call) { return {whole_number(call.input().size())}; }

OperandList steps(Call& call) {
  call.accept("stash_type");  // It is computed in double precision.
  const double start = call.scalar(0);
  const double delta = call.scalar(2);
  const double count = std::max(std::ceil((call.scalar(1) - start) / delta), 0.0);
  call.assembler.spend(count < 0x1p62 ? static_cast<int64_t>(count) : INT64_MAX);
  Tensor values({static_cast<int64_t>(count)}, DType::f64);
  for (int64_t i = 0; double& value : values.values<double>()) value = start + i++ * delta;
  return {Assembler::folded(values, {{{0}}}, values.shape(), call.input().kind)};
}

OperandList branch(Call& call) {
  if (!call.input().is_constant()) refuse("its condition depends on the model's inputs");
  const auto then = call.get<std::shared_ptr<const GraphProto>>("then_branch");
  const auto otherwise = call.get<std::shared_ptr<const GraphProto>>("else_branch");
  const GraphProto& taken = call.scalar(0) != 0 ? *then : *otherwise;
  if (taken.outputs.size() != call.node.outputs.size()) refuse("its branch has other outputs");
  return call.translation.inline_graph(taken);
}

const Rules constant_rules{{"Constant", constant}, {"ConstantOfShape", constant_of_shape},
                           {"Shape", shape},       {"Size", size},
                           {"Range", steps},       {"If", branch}};

}  // namespace
}  // namespace convolt::onnx
