#include "ops/nn/conv_pool.hpp"

#include <algorithm>

#include "ops/definition.hpp"
#include "ops/nn/pool.hpp"

namespace convolt {
namespace {

void conv_pool_forward(Operands& operands) {
  const ConvPool parts = ConvPool::of(operands.problem());
  const Convolution conv = Convolution::of(parts.product);
  std::vector<double> product(conv.y.size());
  conv.multiply(operands.input(Weighted::x), operands.input(Weighted::weight), product);
  pool_maxima(parts.pool.attrs.get<PoolSettings>().window,
              parts.pool.attrs.get<PoolSettings>().ignore_nan, product, operands.output(0),
              operands.output(1));
  apply_epilogue(operands, operands.problem().output(), operands.output(0));
}

void conv_pool_gradient(Backprop& backprop) {
  const ConvPool parts = ConvPool::of(backprop.graph().problem(backprop.node()));
  const ValueId dpooled = epilogue_gradient(backprop);
  const ValueId dproduct = backprop.graph().add_value(parts.product.output());
  backprop.add(max_pool_grad_op, parts.pool.attrs, {dpooled, backprop.node().output(1)},
               {dproduct});
  product_gradient(backprop, dproduct, parts.product.attrs, conv_data_grad_op, conv_weight_grad_op);
}

int64_t conv_pool_flops(const Problem& problem) { return Convolution::of(problem).flops(); }

}  // namespace

const OpDef conv_pool_op{"conv_pool", conv_pool_forward, conv_pool_gradient, conv_pool_flops};

ConvPool ConvPool::of(const Problem& problem) {
  const Convolution conv = Convolution::of(problem);
  return {{&conv_op, conv.settings(), {conv.x, conv.weight}, {conv.y}},
          {&max_pool_op, problem.attrs.get<PoolSettings>(), {conv.y}, problem.outputs}};
}

bool ConvPool::pools_whole_squares() const {
  const Window window = pool.attrs.get<PoolSettings>().window;
  return window.rank == 2 && std::ranges::all_of(window.axes(), [](const WindowAxis& a) {
           return a.kernel == 2 && a.stride == 2 && a.dilation == 1 && a.before == 0 &&
                  2 * a.out <= a.in;
         });
}

}  // namespace convolt
