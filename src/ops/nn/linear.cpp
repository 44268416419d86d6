#include "ops/nn/linear.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

void multiply(Operands& operands) {
  const MatrixProduct p = MatrixProduct::of(operands.problem());
  const auto a = operands.input(0);
  const auto b = operands.input(1);
  const auto c = operands.output();
  for (int64_t i = 0; i < p.m; ++i) {
    for (int64_t j = 0; j < p.n; ++j) {
      for (int64_t l = 0; l < p.k; ++l) {
        c[i * p.n + j] += a[p.transposed_a ? l * p.m + i : i * p.k + l] *
                          b[p.transposed_b ? j * p.k + l : l * p.n + j];
      }
    }
  }
  apply_epilogue(operands, operands.problem().output(), c);
}

void gradient(Backprop& backprop) {
  product_gradient(backprop, epilogue_gradient(backprop), {}, linear_data_grad_op,
                   linear_weight_grad_op);
}

int64_t flops(const Problem& problem) {
  const MatrixProduct p = MatrixProduct::of(problem);
  return 2 * p.m * p.n * p.k;
}

Types infer(const Problem& problem) {
  const TensorType& x = problem.input();
  return {x.with(Shape{x.shape[0], problem.input(Weighted::weight).shape[0]})};
}

OnnxNames to_onnx(OnnxGraph& onnx, const Problem&, const OnnxNames& in) {
  return {onnx.add("Gemm", in, {{"transB", true}})};
}

ValueIds build(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  expect_features(x);
  const int64_t features = keys.integer("features");
  return builder.add_node(
      linear_op, {},
      weighted_inputs(builder, inputs[0], {features, x.shape[1]}, keys.flag("bias")));
}

const LayerDefs layers{
    {"linear", {{"features", KeyKind::integer, {}, 1}, {"bias", KeyKind::flag, true}}, build}};

}  // namespace

const OpDef linear_op{.name = "linear",
                      .reference = multiply,
                      .gradient = gradient,
                      .flops = flops,
                      .infer = infer,
                      .onnx = to_onnx};
const OpDef linear_data_grad_op{"linear_data_grad", multiply, nullptr, flops};
const OpDef linear_weight_grad_op{"linear_weight_grad", multiply, nullptr, flops};

void expect_features(const TensorType& x) {
  if (x.rank() != 2) {
    fail(ErrorCode::invalid_model,
         "its input is {}; expected a single axis of features, so put 'flatten' before it",
         to_string(without_batch(x.shape)));
  }
}

MatrixProduct MatrixProduct::of(const Problem& problem) {
  const bool transposed_a = problem.is(linear_weight_grad_op);
  return {.m = problem.output().shape[0],
          .n = problem.output().shape[1],
          .k = problem.input().shape[transposed_a ? 0 : 1],
          .transposed_a = transposed_a,
          .transposed_b = problem.is(linear_op)};
}

}  // namespace convolt
