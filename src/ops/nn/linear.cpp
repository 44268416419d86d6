#include "ops/nn/linear.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

/// The place among the reference's doubles of the element that lies at `index` in memory.
int64_t logical_place(const Extents& e, int64_t index) {
  const int64_t row = index / e.channels;
  return (row / e.positions * e.channels + index % e.channels) * e.positions + row % e.positions;
}

std::vector<double> as_matrix(Operands& operands, int slot) {
  const Extents e = operands.problem().input(slot).extents();
  const auto values = operands.input(slot);
  std::vector<double> matrix(values.size());
  for (int64_t i = 0; i < e.size(); ++i) matrix[i] = values[logical_place(e, i)];
  return matrix;
}

void multiply(Operands& operands) {
  const MatrixProduct p = MatrixProduct::of(operands.problem());
  const Extents e = operands.problem().output().extents();
  const std::vector<double> a = as_matrix(operands, 0);
  const std::vector<double> b = as_matrix(operands, 1);
  const auto c = operands.output();
  for (int64_t i = 0; i < e.size(); ++i) c[logical_place(e, i)] = p.element(a.data(), b.data(), i);
}

void linear_forward(Operands& operands) {
  multiply(operands);
  apply_epilogue(operands, operands.problem().output(), operands.output());
}

void activated_linear_data_grad(Operands& operands) {
  multiply(operands);
  apply_activation_gradient(operands);
}

void linear_gradient(Backprop& backprop) {
  product_gradient(backprop, epilogue_gradient(backprop), {}, linear_data_grad_op,
                   linear_weight_grad_op);
}

int64_t linear_flops(const Problem& problem) {
  const MatrixProduct p = MatrixProduct::of(problem);
  return 2 * p.m * p.n * p.k;
}

Types infer_linear(const Problem& problem) {
  Shape shape = problem.input().shape;
  shape[1] = problem.input(Weighted::weight).shape[0];
  return {problem.input().with(shape)};
}

OnnxNames linear_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const int rank = problem.input().rank();
  if (rank == 2) return {onnx.add("Gemm", in, {{"transB", true}})};
  OnnxNames operands = in;
  operands[Weighted::weight] = onnx.with_axes(in[Weighted::weight], 2, rank);
  return {onnx.add("Conv", operands)};
}

ValueIds build_linear(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  if (!keys.flag("per_position")) expect_features(x);
  const int64_t features = keys.integer("features");
  return builder.add_node(
      linear_op, {},
      weighted_inputs(builder, inputs[0], {features, x.shape[1]}, keys.flag("bias")));
}

const LayerDefs linear_layers{{"linear",
                               {{"features", KeyKind::integer, {}, 1},
                                {"bias", KeyKind::flag, true},
                                {"per_position", KeyKind::flag, false}},
                               build_linear}};

}  // namespace

const OpDef linear_op{.name = "linear",
                      .reference = linear_forward,
                      .gradient = linear_gradient,
                      .flops = linear_flops,
                      .infer = infer_linear,
                      .onnx = linear_to_onnx};
const OpDef linear_data_grad_op{"linear_data_grad", multiply, nullptr, linear_flops};
const OpDef activated_linear_data_grad_op{"activated_linear_data_grad", activated_linear_data_grad,
                                          nullptr, linear_flops};
const OpDef linear_weight_grad_op{"linear_weight_grad", multiply, nullptr, linear_flops};

void expect_features(const TensorType& x) {
  if (x.rank() != 2) {
    fail(ErrorCode::invalid_model,
         "its input is {}; expected a single axis of features, so put 'flatten' before it",
         to_string(without_batch(x.shape)));
  }
}

double MatrixProduct::element(const double* a, const double* b, int64_t index) const {
  const int64_t i = index / n;
  const int64_t j = index % n;
  double sum = 0;
  for (int64_t l = 0; l < k; ++l)
    sum += a[transposed_a ? l * m + i : i * k + l] * b[transposed_b ? j * k + l : l * n + j];
  return sum;
}

MatrixProduct MatrixProduct::of(const Problem& problem) {
  const bool transposed_a = problem.is(linear_weight_grad_op);
  return {.m = problem.output().extents().rows(),
          .n = problem.output().shape[1],
          .k = transposed_a ? problem.input().extents().rows() : problem.input().shape[1],
          .transposed_a = transposed_a,
          .transposed_b = problem.is(linear_op)};
}

}  // namespace convolt
