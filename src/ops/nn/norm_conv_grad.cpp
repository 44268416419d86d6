#include "ops/nn/norm_conv_grad.hpp"

#include "ops/definition.hpp"
#include "ops/nn/activation.hpp"

namespace convolt {
namespace {

void norm_conv_grad_backward(Operands& operands) {
  using Slot = NormConvGrad;
  const Activation activation = Activation::of(operands.attrs());
  const TensorType& type = operands.problem().input(Slot::x);
  const Extents e = type.extents();
  const int64_t filters = operands.problem().input(Slot::dy).shape[1];
  const auto dy = operands.input(Slot::dy);
  const auto weight = operands.input(Slot::weight);
  const auto x = operands.input(Slot::x);
  const auto norm_weight = operands.input(Slot::norm_weight);
  const auto norm_bias = operands.input(Slot::norm_bias);
  const auto mean = operands.input(Slot::moments).first(e.channels);
  const auto inverse_std = operands.input(Slot::moments).last(e.channels);
  const auto dx = operands.output(Slot::dx);
  const auto dweight = operands.output(Slot::dweight);
  const auto dnorm_weight = operands.output(Slot::dnorm_weight);
  const auto dnorm_bias = operands.output(Slot::dnorm_bias);

  const auto normal = [&](int64_t i, int64_t c) { return (x[i] - mean[c]) * inverse_std[c]; };
  std::vector<double> g(x.size());  // The gradient of what the activation read.
  for_each_element(type, [&](int64_t i, int64_t c) {
    const double before = normal(i, c) * norm_weight[c] + norm_bias[c];
    const int64_t example = i / (e.channels * e.positions);
    for (int64_t k = 0; k < filters; ++k) {
      const double slope = dy[(example * filters + k) * e.positions + i % e.positions];
      g[i] += slope * weight[k * e.channels + c];
      if (!dweight.empty()) dweight[k * e.channels + c] += slope * activation(before);
    }
    g[i] = activation.gradient_from_input(g[i], before);
    dnorm_bias[c] += g[i];
    dnorm_weight[c] += g[i] * normal(i, c);
  });
  if (dx.empty()) return;
  for_each_element(type, [&](int64_t i, int64_t c) {
    const double through_moments = (dnorm_bias[c] + normal(i, c) * dnorm_weight[c]) / e.rows();
    dx[i] = norm_weight[c] * inverse_std[c] * (g[i] - through_moments);
  });
}

int64_t norm_conv_grad_flops(const Problem& problem) {
  const int64_t products = problem.output(NormConvGrad::dweight).present() ? 2 : 1;
  return 2 * products * problem.input(NormConvGrad::x).size() *
         problem.input(NormConvGrad::dy).shape[1];
}

}  // namespace

const OpDef norm_conv_grad_op{"norm_conv_grad", norm_conv_grad_backward, nullptr,
                              norm_conv_grad_flops};

}  // namespace convolt
