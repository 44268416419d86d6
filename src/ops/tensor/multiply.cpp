#include "ops/tensor/multiply.hpp"

#include <algorithm>

#include "ops/definition.hpp"

namespace convolt {
namespace {

Shape widest(Shape a, Shape b) {
  a.resize(std::max(a.size(), b.size()), 1);
  b.resize(a.size(), 1);
  for (std::size_t i = 0; i < a.size(); ++i) a[i] = std::max(a[i], b[i]);
  return a;
}

void multiply_loops(Operands& operands) {
  const Problem& problem = operands.problem();
  const Shape shape =
      widest(widest(problem.input(0).shape, problem.input(1).shape), problem.output().shape);
  const auto locator = [&](const TensorType& type) {
    return [&, strides =
                   strides_in_domain(type.with(Layout::channels_first), shape.size())](int64_t i) {
      int64_t offset = 0;
      for (std::size_t axis = shape.size(); axis-- > 0; i /= shape[axis]) {
        offset += i % shape[axis] * strides[axis];
      }
      return offset;
    };
  };
  const auto in_a = locator(problem.input(0));
  const auto in_b = locator(problem.input(1));
  const auto in_y = locator(problem.output());
  const auto a = operands.input(0);
  const auto b = operands.input(1);
  const auto y = operands.output();
  const int64_t count = element_count(shape);
  for (int64_t i = 0; i < count; ++i) y[in_y(i)] += a[in_a(i)] * b[in_b(i)];
}

void multiply_gradient(Backprop& backprop) {
  for (const int slot : {0, 1}) {
    backprop.add(multiply_op, {}, {backprop.output_gradient(), backprop.node().input(1 - slot)},
                 {backprop.gradient_for(slot)});
  }
}

std::optional<Formula> multiply_formula(const Problem& problem) {
  FormulaBuilder builder(problem.inputs);
  const Term product = builder.input(0) * builder.input(1);
  return builder.finish("multiply",
                        {problem.output().shape[1] == 1 ? term::sum_channels(product) : product});
}

Types infer_multiply(const Problem& problem) {
  return {problem.input().with(widest(problem.input(0).shape, problem.input(1).shape))};
}

OnnxNames multiply_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const int rank = problem.output().rank();
  return {onnx.add("Mul", {onnx.with_axes(in[0], problem.input(0).rank(), rank),
                           onnx.with_axes(in[1], problem.input(1).rank(), rank)})};
}

ValueIds build_multiply(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
  ValueId product = inputs[0];
  for (const ValueId input : std::span(inputs).subspan(1)) {
    const TensorType a = builder.type(product);
    const Shape b = builder.type(input).shape;
    for (std::size_t i = 0; i < std::min(a.shape.size(), b.size()); ++i) {
      if (a.shape[i] == b[i] || a.shape[i] == 1 || b[i] == 1) continue;
      fail(ErrorCode::invalid_model, "it reads {} and {}; expected sizes that are equal or 1",
           to_string(without_batch(a.shape)), to_string(without_batch(b)));
    }
    product = builder.add(multiply_op, {}, {product, input});
  }
  return {product};
}

const LayerDefs multiply_layers{{.name = "mul", .build = build_multiply, .joins = true}};

}  // namespace

const OpDef multiply_op{.name = "multiply",
                        .reference = multiply_loops,
                        .gradient = multiply_gradient,
                        .infer = infer_multiply,
                        .onnx = multiply_to_onnx,
                        .formula = multiply_formula};

}  // namespace convolt
