#include "ops/tensor/batched_product.hpp"

#include <utility>

#include "ops/definition.hpp"

namespace convolt {
namespace {

void batched_product_loops(Operands& operands) {
  // Channels first, every matrix is transposed: so this computes bᵀ · aᵀ.
  const MatrixProduct p = BatchedProduct::matrices(operands.problem());
  const MatrixProduct transposed{p.n, p.m, p.k, p.transposed_b, p.transposed_a};
  const auto a = operands.input(0);
  const auto b = operands.input(1);
  const auto c = operands.output();
  for (int64_t i = 0; i < std::ssize(c); ++i) {
    const int64_t n = i / (p.m * p.n);
    c[i] = transposed.element(&b[n * p.k * p.n], &a[n * p.m * p.k], i % (p.m * p.n));
  }
}

/// A tensor that enters a product, transposed or as it is.
struct Factor {
  ValueId value;
  bool is_transposed;

  Factor transposed() const { return {value, !is_transposed}; }
};

void batched_product_gradient(Backprop& backprop) {
  const auto settings = backprop.attrs().get<BatchedProduct>();
  const Factor a{backprop.node().input(0), settings.transposed_a};
  const Factor b{backprop.node().input(1), settings.transposed_b};
  const Factor dc{backprop.output_gradient(), false};
  const auto add = [&](int slot, bool is_transposed, Factor left, Factor right) {
    // The transpose of a product is that of the transposes, in the other order.
    if (is_transposed) left = std::exchange(right, left.transposed()).transposed();
    backprop.add(batched_product_op, BatchedProduct{left.is_transposed, right.is_transposed},
                 {left.value, right.value}, {backprop.gradient_for(slot)});
  };
  add(0, a.is_transposed, dc, b.transposed());
  add(1, b.is_transposed, a.transposed(), dc);
}

int64_t flops(const Problem& problem) {
  return 2 * problem.output().size() * BatchedProduct::matrices(problem).k;
}

Types infer_batched_product(const Problem& problem) {
  const MatrixProduct p = BatchedProduct::matrices(problem);
  return {problem.input().with(Shape{problem.input().shape[0], p.n, p.m})};
}

OnnxNames batched_product_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const auto settings = problem.attrs.get<BatchedProduct>();
  const auto factor = [&](const std::string& x, bool is_transposed) {
    return is_transposed ? onnx.add("Transpose", {x}, {{"perm", Ints{0, 2, 1}}}) : x;
  };
  return {onnx.add("MatMul",
                   {factor(in[1], settings.transposed_b), factor(in[0], settings.transposed_a)})};
}

}  // namespace

const OpDef batched_product_op{.name = "batched_product",
                               .reference = batched_product_loops,
                               .gradient = batched_product_gradient,
                               .flops = flops,
                               .infer = infer_batched_product,
                               .onnx = batched_product_to_onnx};

MatrixProduct BatchedProduct::matrices(const Problem& problem) {
  const auto settings = problem.attrs.get<BatchedProduct>();
  const Shape& a = problem.input(0).shape;
  return {.m = a[settings.transposed_a ? 1 : 2],
          .n = problem.input(1).shape[settings.transposed_b ? 2 : 1],
          .k = a[settings.transposed_a ? 2 : 1],
          .transposed_a = settings.transposed_a,
          .transposed_b = settings.transposed_b};
}

}  // namespace convolt
