#include "ops/nn/group_norm.hpp"

#include <cmath>

#include "ops/definition.hpp"

namespace convolt {
namespace {

/// With the channels first, a group's values are neighbours. Returns how many there are.
int64_t group_size(const Operands& operands) {
  const Extents e = operands.problem().input().extents();
  return e.channels / operands.attrs().get<GroupNormSettings>().groups * e.positions;
}

std::vector<double> less_pivots(std::span<const double> x, int64_t size) {
  std::vector<double> shifted(x.size());
  for (int64_t i = 0; i < std::ssize(x); ++i) shifted[i] = x[i] - x[i / size * size];
  return shifted;
}

void group_norm_forward(Operands& operands) {
  const int64_t size = group_size(operands);
  const std::vector<double> x = less_pivots(operands.input(GroupNorm::x), size);
  const auto weight = operands.input(GroupNorm::weight);
  const auto bias = operands.input(GroupNorm::bias);
  const auto y = operands.output(GroupNorm::y);
  const auto moments = operands.output(GroupNorm::moments);
  for (int64_t group = 0; group < std::ssize(x) / size; ++group) {
    double mean = 0;
    double variance = 0;
    const auto values = std::span(x).subspan(group * size, size);
    for (const double value : values) mean += value / size;
    for (const double value : values) variance += (value - mean) * (value - mean) / size;
    moments[2 * group] = mean;
    moments[2 * group + 1] =
        1 / std::sqrt(variance + operands.attrs().get<GroupNormSettings>().eps);
  }
  for_each_element(operands.problem().input(), [&](int64_t i, int64_t c) {
    y[i] = (x[i] - moments[i / size * 2]) * moments[i / size * 2 + 1] * weight[c] + bias[c];
  });
}

void group_norm_backward(Operands& operands) {
  using Slot = GroupNormGrad;
  const int64_t size = group_size(operands);
  const auto dy = operands.input(Slot::dy);
  const std::vector<double> x = less_pivots(operands.input(Slot::x), size);
  const auto weight = operands.input(Slot::weight);
  const auto moments = operands.input(Slot::moments);
  const auto dx = operands.output(Slot::dx);
  const auto dweight = operands.output(Slot::dweight);
  const auto dbias = operands.output(Slot::dbias);
  const auto normal = [&](int64_t i) {
    return (x[i] - moments[i / size * 2]) * moments[i / size * 2 + 1];
  };
  std::vector<double> means(moments.size());
  for_each_element(operands.problem().input(), [&](int64_t i, int64_t c) {
    dbias[c] += dy[i];
    dweight[c] += dy[i] * normal(i);
    means[i / size * 2] += weight[c] * dy[i] / size;
    means[i / size * 2 + 1] += weight[c] * dy[i] * normal(i) / size;
  });
  for_each_element(operands.problem().input(), [&](int64_t i, int64_t c) {
    const int64_t at = i / size * 2;
    dx[i] = moments[at + 1] * (weight[c] * dy[i] - means[at] - normal(i) * means[at + 1]);
  });
}

/// All three gradients come from the same sums, so those that aren't wanted are made too.
void group_norm_gradient(Backprop& backprop) {
  const Node& node = backprop.node();
  backprop.add(
      group_norm_grad_op, node.attrs,
      {backprop.output_gradient(), node.input(GroupNorm::x), node.input(GroupNorm::weight),
       node.output(GroupNorm::moments)},
      {backprop.room_for_gradient(GroupNorm::x), backprop.room_for_gradient(GroupNorm::weight),
       backprop.room_for_gradient(GroupNorm::bias)});
}

Types infer_group_norm(const Problem& problem) {
  const TensorType& x = problem.input();
  const int64_t groups = problem.attrs.get<GroupNormSettings>().groups;
  return {x, {statistics_type(x.dtype), {x.shape[0] * groups, 2}}};
}

/// Each group becomes a channel of an instance norm.
OnnxNames group_norm_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const TensorType& x = problem.input();
  const auto [groups, eps] = problem.attrs.get<GroupNormSettings>();
  // A size of 0 keeps the batch.
  const auto reshaped = [&](const std::string& value, const Shape& example) {
    return onnx.add("Reshape", {value, onnx.integers(with_batch(0, example))});
  };
  const std::string normal =
      onnx.add("InstanceNormalization",
               {reshaped(in[0], {groups, -1}),
                onnx.constant(Tensor::from(std::vector(groups, 1.0F), {groups})),
                onnx.constant(Tensor({groups}))},
               {{"epsilon", eps}});
  const std::string scaled =
      onnx.add("Mul", {reshaped(normal, without_batch(x.shape)), onnx.by_channel(in[1], x)});
  return {onnx.add("Add", {scaled, onnx.by_channel(in[2], x)})};
}

ValueIds build_group_norm(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  const int64_t groups = keys.integer("groups");
  if (x.shape[1] % groups != 0) {
    fail(ErrorCode::invalid_model, "'groups' is {}; expected a divisor of the input's {} channels",
         groups, x.shape[1]);
  }
  return {
      builder.add(group_norm_op, GroupNormSettings{groups, keys.number("eps")},
                  {inputs[0], builder.parameter("weight", ParameterRole::scale, {x.shape[1]}, 1, 1),
                   builder.parameter("bias", ParameterRole::shift, {x.shape[1]}, 0, 0)})};
}

const LayerDefs group_norm_layers{
    {"group_norm",
     {{"groups", KeyKind::integer, {}, 1}, {"eps", KeyKind::number, 1e-5}},
     build_group_norm}};

}  // namespace

const OpDef group_norm_op{.name = "group_norm",
                          .reference = group_norm_forward,
                          .gradient = group_norm_gradient,
                          .infer = infer_group_norm,
                          .onnx = group_norm_to_onnx};
const OpDef group_norm_grad_op{"group_norm_grad", group_norm_backward};

}  // namespace convolt
