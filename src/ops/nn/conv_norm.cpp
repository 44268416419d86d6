#include "ops/nn/conv_norm.hpp"

#include <algorithm>
#include <numeric>

#include "ops/definition.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/covariance.hpp"
#include "ops/nn/mask.hpp"

namespace convolt {
namespace {

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Calls `visit(x, weight, z, c)` with the offsets of every product, and the channel of x.
template <class Visitor>
void for_each_conv_norm_product(const Extents& x, const TensorType& z, const Visitor& visit) {
  const int64_t example = z.size() / x.batch;
  for_each_element(z, [&](int64_t i, int64_t k) {
    for (int64_t c = 0; c < x.channels; ++c) {
      visit((i / example * x.channels + c) * x.positions + i % x.positions, k * x.channels + c, i,
            c);
    }
  });
}

/// z - mean z
std::vector<double> centred_product(const Extents& extents, const TensorType& z,
                                    std::span<const double> x, std::span<const double> x_mean,
                                    std::span<const double> weight) {
  std::vector<double> result(z.size());
  for_each_conv_norm_product(extents, z, [&](int64_t i, int64_t w, int64_t o, int64_t c) {
    result[o] += (x[i] - x_mean[c]) * weight[w];
  });
  return result;
}

void conv_norm_forward(Operands& operands) {
  using Slot = ConvNorm;
  const Extents x = operands.problem().input(Slot::x).extents();
  const TensorType& type = operands.problem().output();
  const auto count = static_cast<double>(x.rows());
  const double momentum = operands.attrs().get<NormSettings>().momentum;
  const auto weight = operands.input(Slot::weight);
  const auto x_mean = operands.input(Slot::x_mean);
  const auto inverse_std = operands.output(Slot::inverse_std);
  for (int64_t k = 0; k < type.shape[1]; ++k) {
    const auto filter = weight.subspan(k * x.channels, x.channels);
    const auto covariance = operands.output(Slot::z_covariance).subspan(k * x.channels, x.channels);
    for (int64_t j = 0; j < x.channels; ++j) {
      const auto row = operands.input(Slot::x_covariance).subspan(j * x.channels, x.channels);
      for (int64_t c = 0; c < x.channels; ++c) covariance[c] += filter[j] * row[c];
    }
    const double mean = dot(filter, x_mean) + or_zero(operands.input(Slot::bias), k);
    const double variance = std::max(dot(filter, covariance), 0.0);
    inverse_std[k] = 1 / std::sqrt(variance + operands.attrs().get<NormSettings>().eps);
    operands.output(Slot::new_mean)[k] =
        std::lerp(operands.input(Slot::running_mean)[k], mean, momentum);
    operands.output(Slot::new_var)[k] =
        std::lerp(operands.input(Slot::running_var)[k], variance * count / (count - 1), momentum);
  }

  const Activation activation = Activation::of(operands.attrs());
  const auto z = centred_product(x, type, operands.input(Slot::x), x_mean, weight);
  const auto norm_weight = operands.input(Slot::norm_weight);
  const auto norm_bias = operands.input(Slot::norm_bias);
  const auto residual = operands.input(Slot::residual);
  const auto y = operands.output(Slot::y);
  for_each_element(type, [&](int64_t i, int64_t k) {
    y[i] = activation(z[i] * inverse_std[k] * norm_weight[k] + norm_bias[k] + or_zero(residual, i));
  });
  fill_mask(type, activation, y, operands.output(Slot::mask));
}

void conv_norm_backward(Operands& operands) {
  using Slot = ConvNormGrad;
  const Extents x = operands.problem().input(Slot::x).extents();
  const TensorType& type = operands.problem().input(Slot::g);
  const auto count = static_cast<double>(x.rows());
  const auto weight = operands.input(Slot::weight);
  const auto g_mean = operands.input(Slot::g_mean);
  const auto g_covariance = operands.input(Slot::g_covariance);
  const auto z_covariance = operands.input(Slot::z_covariance);
  const auto write = [&](int slot, int64_t i, double value) {
    if (const auto output = operands.output(slot); !output.empty()) output[i] = value;
  };
  std::vector<double> scale;
  std::vector<double> slope;
  for (int64_t k = 0; k < type.shape[1]; ++k) {
    const int64_t row = k * x.channels;
    const double inverse_std = operands.input(Slot::inverse_std)[k];
    const double with_z = dot(weight.subspan(row, x.channels), g_covariance.subspan(row));
    scale.push_back(operands.input(Slot::norm_weight)[k] * inverse_std);
    slope.push_back(-scale[k] * inverse_std * inverse_std * with_z);
    write(Slot::dbias, k, 0);
    write(Slot::dnorm_weight, k, count * inverse_std * with_z);
    write(Slot::dnorm_bias, k, count * g_mean[k]);
    for (int64_t i = row; i < row + x.channels; ++i) {
      write(Slot::dweight, i, count * (scale[k] * g_covariance[i] + slope[k] * z_covariance[i]));
    }
  }

  const auto dx = operands.output(Slot::dx);
  if (dx.empty()) return;
  const auto g = operands.input(Slot::g);
  auto dz = centred_product(x, type, operands.input(Slot::x), operands.input(Slot::x_mean), weight);
  for_each_element(type, [&](int64_t i, int64_t k) {
    dz[i] = scale[k] * (g[i] - g_mean[k]) + slope[k] * dz[i];
  });
  for_each_conv_norm_product(
      x, type, [&](int64_t i, int64_t w, int64_t o, int64_t) { dx[i] += dz[o] * weight[w]; });
}

void conv_norm_gradient(Backprop& backprop) {
  using Slot = ConvNorm;
  const Node& node = backprop.node();
  ValueId g = backprop.output_gradient();
  if (const ValueId mask = node.output(Slot::mask); mask != no_value) {
    g = backprop.temporary_like(g);
    backprop.add(masked_sum_op, {}, {backprop.output_gradient(), mask}, {g});
  }
  backprop.pass_on(Slot::residual, g);

  std::vector<ValueId> gradients;
  for (const int slot : {Slot::x, Slot::weight, Slot::bias, Slot::norm_weight, Slot::norm_bias}) {
    gradients.push_back(backprop.gradient_for(slot));
  }
  if (std::ranges::count(gradients, no_value) == std::ssize(gradients)) return;
  const ValueId x = node.input(Slot::x);
  const ValueId x_mean = node.input(Slot::x_mean);
  const ValueId g_covariance = backprop.temporary_like(node.output(Slot::z_covariance));
  const ValueId g_mean = backprop.temporary_like(node.output(Slot::inverse_std));
  backprop.add(covariance_op, {}, {g, x, x_mean}, {g_covariance, g_mean});
  backprop.add(conv_norm_grad_op, {},
               {g, x, node.input(Slot::weight), node.input(Slot::norm_weight),
                node.output(Slot::inverse_std), node.output(Slot::z_covariance), x_mean,
                g_covariance, g_mean},
               gradients);
}

int64_t forward_flops(const Problem& problem) {
  return 2 * problem.output().size() * problem.input(ConvNorm::x).shape[1];
}

int64_t backward_flops(const Problem& problem) {
  const TensorType& x = problem.input(ConvNormGrad::x);
  if (!problem.output(ConvNormGrad::dx).present()) {
    return 2 * problem.input(ConvNormGrad::weight).size();
  }
  return 2 * x.size() * (problem.input(ConvNormGrad::g).shape[1] + x.shape[1]);
}

}  // namespace

const OpDef conv_norm_op{"conv_norm", conv_norm_forward, conv_norm_gradient, forward_flops};
const OpDef conv_norm_grad_op{"conv_norm_grad", conv_norm_backward, nullptr, backward_flops};

}  // namespace convolt
