#include "ops/nn/batch_norm.hpp"

#include "ops/definition.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/mask.hpp"

namespace convolt {
namespace {

void normalize(Operands& operands, std::span<const double> mean, std::span<const double> variance) {
  const Activation activation = Activation::of(operands.attrs());
  const double eps = operands.attrs().get<NormSettings>().eps;
  const auto x = operands.input(BatchNorm::x);
  const auto weight = operands.input(BatchNorm::weight);
  const auto bias = operands.input(BatchNorm::bias);
  const auto residual = operands.input(BatchNorm::residual);
  const auto y = operands.output();
  for_each_element(operands.problem().input(), [&](int64_t i, int64_t c) {
    const double normal = (x[i] - mean[c]) / std::sqrt(variance[c] + eps);
    y[i] = activation(normal * weight[c] + bias[c] + or_zero(residual, i));
  });
}

void normalize_by_moments(Operands& operands, std::span<const double> moments) {
  std::vector<double> variance;
  for (const double inverse_std : moments.last(moments.size() / 2)) {
    variance.push_back(1 / (inverse_std * inverse_std) - operands.attrs().get<NormSettings>().eps);
  }
  normalize(operands, moments, variance);
}

void infer_batch_norm(Operands& operands) {
  const auto moments = operands.input(BatchNorm::earlier_moments);
  if (!moments.empty()) return normalize_by_moments(operands, moments);
  normalize(operands, operands.input(BatchNorm::running_mean),
            operands.input(BatchNorm::running_var));
}

/// The batch's statistics, and what becomes of them.
struct Statistics {
  double count;
  std::vector<double> mean;
  std::vector<double> variance;

  /// From the sums if there are any, else from the first input.
  Statistics(Operands& operands, int64_t rows, std::size_t channels, std::span<const double> sums)
      : count(static_cast<double>(rows)), mean(channels), variance(channels) {
    for (std::size_t c = 0; c < channels && !sums.empty(); ++c) {
      mean[c] = sums[c] / count;
      variance[c] = std::max(sums[channels + c] / count - mean[c] * mean[c], 0.0);
    }
    if (!sums.empty()) return;
    const TensorType& type = operands.problem().input();
    const auto x = operands.input();
    for_each_element(type, [&](int64_t i, int64_t c) { mean[c] += x[i] / count; });
    for_each_element(type, [&](int64_t i, int64_t c) {
      variance[c] += (x[i] - mean[c]) * (x[i] - mean[c]) / count;
    });
  }

  template <class Slot>
  void write(Operands& operands, std::span<double> means, std::span<double> inverse_stds) const {
    const auto [eps, momentum] = operands.attrs().get<NormSettings>();
    for (std::size_t c = 0; c < mean.size(); ++c) {
      means[c] = mean[c];
      inverse_stds[c] = 1 / std::sqrt(variance[c] + eps);
      operands.output(Slot::new_mean)[c] =
          std::lerp(operands.input(Slot::running_mean)[c], mean[c], momentum);
      operands.output(Slot::new_var)[c] = std::lerp(operands.input(Slot::running_var)[c],
                                                    variance[c] * count / (count - 1), momentum);
    }
  }
};

void find_statistics(Operands& operands) {
  using Slot = BatchStatistics;
  const auto mean = operands.output(Slot::mean);
  Statistics(operands, operands.attrs().get<BatchRows>().count, mean.size(),
             operands.input(Slot::sums))
      .write<Slot>(operands, mean, operands.output(Slot::inverse_std));
}

void batch_norm_forward(Operands& operands) {
  const TensorType& type = operands.problem().input();
  const int64_t channels = type.shape[1];
  const auto moments = operands.output(BatchNorm::moments);
  Statistics(operands, type.extents().rows(), channels, operands.input(BatchNorm::sums))
      .write<BatchNorm>(operands, moments.first(channels), moments.last(channels));
  // By the moments as they are stored, so that a recomputation from them gives the same bits.
  if (statistics_type(type.dtype) == DType::f32) {
    for (double& moment : moments) moment = static_cast<float>(moment);
  }
  normalize_by_moments(operands, moments);
  fill_mask(type, Activation::of(operands.attrs()), operands.output(),
            operands.output(BatchNorm::passed));
}

void batch_norm_backward(Operands& operands) {
  using Slot = BatchNormGrad;
  const Activation activation = Activation::of(operands.attrs());
  const TensorType& type = operands.problem().input();
  const auto count = static_cast<double>(type.extents().rows());
  const auto dy = operands.input(Slot::dy);
  const auto more_dy = operands.input(Slot::more_dy);
  const auto x = operands.input(Slot::x);
  const auto y = operands.input(Slot::y);
  const auto weight = operands.input(Slot::weight);
  const auto bias = operands.input(Slot::bias);
  const auto mean = operands.input(Slot::moments).first(type.shape[1]);
  const auto inverse_std = operands.input(Slot::moments).last(type.shape[1]);
  const auto dx = operands.output(Slot::dx);
  const auto dweight = operands.output(Slot::dweight);
  const auto dbias = operands.output(Slot::dbias);
  const auto dsum = operands.output(Slot::dsum);

  const auto* passed = operands.raw_input<uint8_t>(Slot::passed);
  const Extents extents = type.extents();
  const auto normal = [&](int64_t i, int64_t c) { return (x[i] - mean[c]) * inverse_std[c]; };
  const auto before_activation = [&](int64_t i, int64_t c) {
    const double total = dy[i] + or_zero(more_dy, i);
    if (passed != nullptr) return mask_bit(extents, passed, i) ? total : 0;
    return y.empty() ? activation.gradient_from_input(total, normal(i, c) * weight[c] + bias[c])
                     : activation.gradient_from_output(total, y[i]);
  };
  for_each_element(type, [&](int64_t i, int64_t c) {
    dbias[c] += before_activation(i, c);
    dweight[c] += before_activation(i, c) * normal(i, c);
    if (!dsum.empty()) dsum[i] = before_activation(i, c);
  });
  if (dx.empty()) return;
  for_each_element(type, [&](int64_t i, int64_t c) {
    const double through_moments = (dbias[c] + normal(i, c) * dweight[c]) / count;
    dx[i] = weight[c] * inverse_std[c] * (before_activation(i, c) - through_moments);
  });
}

void batch_norm_gradient(Backprop& backprop) {
  const Node& node = backprop.node();
  const Activation activation = Activation::of(node.attrs);
  const ValueId dy = backprop.output_gradient();
  const bool needs_y = node.input(BatchNorm::residual) != no_value && !activation.is_none();
  const ValueId dsum = needs_y ? backprop.temporary_like(dy) : no_value;
  const ValueId passed = node.output(BatchNorm::passed);
  const ValueId y = needs_y && passed == no_value ? node.output() : no_value;
  // The two sums lead to dx, so they are made even for a frozen weight or bias.
  backprop.add(batch_norm_grad_op, activation,
               {dy, node.input(BatchNorm::x), node.input(BatchNorm::weight),
                node.input(BatchNorm::bias), node.output(BatchNorm::moments), y, no_value, passed},
               {backprop.gradient_for(BatchNorm::x), backprop.room_for_gradient(BatchNorm::weight),
                backprop.room_for_gradient(BatchNorm::bias), dsum});
  backprop.pass_on(BatchNorm::residual, needs_y ? dsum : dy);
}

void inference_backward(Operands& operands) {
  const auto dy = operands.input(0);
  const auto x = operands.input(1);
  const auto weight = operands.input(2);
  const auto mean = operands.input(3);
  const auto variance = operands.input(4);
  const auto dx = operands.output(BatchNormGrad::dx);
  const auto dweight = operands.output(BatchNormGrad::dweight);
  const auto dbias = operands.output(BatchNormGrad::dbias);
  const double eps = operands.attrs().get<NormSettings>().eps;
  for_each_element(operands.problem().input(), [&](int64_t i, int64_t c) {
    const double slope = dy[i] / std::sqrt(variance[c] + eps);
    dx[i] = slope * weight[c];
    dweight[c] += slope * (x[i] - mean[c]);
    dbias[c] += dy[i];
  });
}

void inference_gradient(Backprop& backprop) {
  const Node& node = backprop.node();
  backprop.add(
      batch_norm_inference_grad_op, node.attrs,
      {backprop.output_gradient(), node.input(BatchNorm::x), node.input(BatchNorm::weight),
       node.input(BatchNorm::running_mean), node.input(BatchNorm::running_var)},
      {backprop.room_for_gradient(BatchNorm::x), backprop.room_for_gradient(BatchNorm::weight),
       backprop.room_for_gradient(BatchNorm::bias)});
}

/// In training it normalises by the batch's own statistics.
void specialize_batch_norm(const Specialization& lowering) {
  if (!lowering.training) return;
  Node& node = lowering.node;
  const TensorType x = lowering.graph.type(node.input());
  if (x.extents().rows() == 1) {
    fail(ErrorCode::invalid_argument,
         "its input {} has a single value in each channel, so there is no variance to train with; "
         "expected a batch of 2 or more",
         to_string(x.shape));
  }
  node.op = &batch_norm_op;
  node.outputs = {node.output(),
                  lowering.graph.add_value({statistics_type(x.dtype), {2, x.shape[1]}}),
                  node.input(BatchNorm::running_mean), node.input(BatchNorm::running_var)};
}

OnnxNames batch_norm_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  return {onnx.add("BatchNormalization", in, {{"epsilon", problem.attrs.get<NormSettings>().eps}})};
}

ValueIds build_batch_norm(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Shape channels{builder.type(inputs[0]).shape[1]};
  return builder.add_node(
      batch_norm_inference_op, NormSettings{keys.number("eps"), keys.number("momentum")},
      {inputs[0], builder.parameter("weight", ParameterRole::scale, channels, 1, 1),
       builder.parameter("bias", ParameterRole::shift, channels, 0, 0),
       builder.parameter("running_mean", ParameterRole::statistic, channels, 0, 0),
       builder.parameter("running_var", ParameterRole::statistic, channels, 1, 1)});
}

const LayerDefs batch_norm_layers{
    {"batch_norm",
     {{"eps", KeyKind::number, 1e-5}, {"momentum", KeyKind::number, 0.1, 0, 1}},
     build_batch_norm}};

}  // namespace

const OpDef batch_norm_op{"batch_norm", batch_norm_forward, batch_norm_gradient};
const OpDef batch_statistics_op{"batch_statistics", find_statistics};
const OpDef batch_norm_inference_op{.name = "batch_norm_inference",
                                    .reference = infer_batch_norm,
                                    .gradient = inference_gradient,
                                    .infer = like_input,
                                    .specialize = specialize_batch_norm,
                                    .onnx = batch_norm_to_onnx};
const OpDef batch_norm_inference_grad_op{"batch_norm_inference_grad", inference_backward};
const OpDef batch_norm_grad_op{"batch_norm_grad", batch_norm_backward};

}  // namespace convolt
