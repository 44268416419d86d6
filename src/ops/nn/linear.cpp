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

ValueId build(LayerBuilder& builder, const Keys& keys, std::span<const ValueId> inputs) {
  const TensorType x = builder.type(inputs[0]);
  expect_features(x);
  const int64_t features = keys.integer("features");
  return builder.add(linear_op, {},
                     weighted_inputs(builder, inputs[0], {features, x.shape[1]}, keys.flag("bias")),
                     x.with(Shape{x.shape[0], features}));
}

const LayerDefs layers{
    {"linear", {{"features", KeyKind::integer, {}, 1}, {"bias", KeyKind::flag, true}}, build}};

}  // namespace

const OpDef linear_op{"linear", multiply, gradient, flops};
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
