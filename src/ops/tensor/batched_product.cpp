#include "ops/tensor/batched_product.hpp"

#include "ops/definition.hpp"

namespace convolt {
namespace {

void multiply(Operands& operands) {
  // Channels first, every matrix is transposed: so this computes bᵀ · aᵀ.
  const MatrixProduct p = BatchedProduct::matrices(operands.problem());
  const MatrixProduct transposed{p.n, p.m, p.k, p.transposed_b, p.transposed_a};
  const double factor = operands.attrs().get<BatchedProduct>().factor;
  const auto a = operands.input(0);
  const auto b = operands.input(1);
  const auto c = operands.output();
  for (int64_t i = 0; i < std::ssize(c); ++i) {
    const int64_t n = i / (p.m * p.n);
    c[i] = factor * transposed.element(&b[n * p.k * p.n], &a[n * p.m * p.k], i % (p.m * p.n));
  }
}

void gradient(Backprop& backprop) {
  const auto [flips_a, flips_b, factor] = backprop.attrs().get<BatchedProduct>();
  const ValueId a = backprop.node().input(0);
  const ValueId b = backprop.node().input(1);
  const ValueId dc = backprop.output_gradient();
  const auto add = [&, factor = factor](int slot, ValueId left, bool flips_left, ValueId right,
                                        bool flips_right) {
    backprop.add(batched_product_op, BatchedProduct{flips_left, flips_right, factor}, {left, right},
                 {backprop.gradient_for(slot)});
  };
  flips_a ? add(0, b, flips_b, dc, true) : add(0, dc, false, b, !flips_b);
  flips_b ? add(1, dc, true, a, flips_a) : add(1, a, !flips_a, dc, false);
}

int64_t flops(const Problem& problem) {
  return 2 * problem.output().size() * BatchedProduct::matrices(problem).k;
}

Types infer(const Problem& problem) {
  const MatrixProduct p = BatchedProduct::matrices(problem);
  return {problem.input().with(Shape{problem.input().shape[0], p.n, p.m})};
}

}  // namespace

const OpDef batched_product_op{.name = "batched_product",
                               .reference = multiply,
                               .gradient = gradient,
                               .flops = flops,
                               .infer = infer};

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
