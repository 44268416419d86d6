#include "ops/nn/conv_transpose.hpp"

#include <cmath>

#include "ops/definition.hpp"
#include "ops/nn/conv.hpp"

namespace convolt {
namespace {

void add_bias(Operands& operands) {
  const auto x = operands.input(0);
  const auto bias = operands.input(1);
  const auto y = operands.output();
  for_each_element(operands.problem().input(),
                   [&](int64_t i, int64_t c) { y[i] = x[i] + bias[c]; });
}

void bias_gradient(Backprop& backprop) {
  backprop.add(per_channel_sum_op, {}, {backprop.output_gradient()}, {backprop.gradient_for(1)});
  backprop.pass_on(0, backprop.output_gradient());
}

std::optional<Formula> bias_formula(const Problem& problem) {
  FormulaBuilder builder(problem.inputs);
  return builder.finish("add_bias", {builder.input(0) + builder.input(1)});
}

OnnxNames bias_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  return {onnx.add("Add", {in[0], onnx.by_channel(in[1], problem.input())})};
}

Shape output_shape(const Keys& keys, const Shape& input) {
  // A window over any input that is large enough tells the keys of each axis.
  Shape shape = input;
  const int rank = spatial_rank(input);
  std::fill_n(shape.begin() + 2, rank, int64_t{1} << 62);
  const std::vector<WindowAxis> axes = Window::from_keys(keys, shape).axes();
  const Ints extras = for_each_axis(keys, "output_padding", rank);
  const bool same = std::holds_alternative<std::string>(*keys.find("padding"));
  shape[1] = keys.integer("channels");
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const WindowAxis& a = axes[i];
    if (extras[i] >= (same ? 1 : std::max(a.stride, a.dilation))) {
      fail(ErrorCode::invalid_model,
           "'output_padding' is {}; expected less than the stride or the dilation, and 0 with "
           "'padding: same'",
           extras[i]);
    }
    const int64_t reach = element_count({input[2 + i], a.stride});
    shape[2 + i] = same ? reach : reach - a.stride + a.span() - a.before - a.after + extras[i];
    if (shape[2 + i] < 1) {
      fail(ErrorCode::invalid_model, "'padding' leaves nothing of the output; expected less");
    }
  }
  return shape;
}

/// A transposed convolution is the data gradient of the convolution that it undoes. With an
/// `output_padding` of a stride or more, that convolution stops short of its input's end: it has
/// fewer outputs than would fit.
ValueIds build_conv_transpose(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  const TensorType y = x.with(output_shape(keys, x.shape));
  Window window = Window::from_keys(keys, y.shape);
  const int64_t groups = checked_groups(keys, x.shape[1]);
  const Shape shape =
      with_batch(x.shape[1], with_batch(y.shape[1] / groups, window.each(&WindowAxis::kernel)));
  const double bound = 1 / std::sqrt(static_cast<double>(element_count(without_batch(shape))));
  const ValueId weight = builder.parameter("weight", ParameterRole::weight, shape, -bound, bound);
  for (int i = 0; i < window.rank; ++i) window.axis(i).out = x.shape[2 + i];
  const ValueId product =
      builder.add(conv_data_grad_op, ConvSettings{window, groups}, {inputs[0], weight});
  if (!keys.flag("bias")) return {product};
  const ValueId bias = builder.parameter("bias", ParameterRole::bias, {y.shape[1]}, -bound, bound);
  return builder.add_node(add_bias_op, {}, {product, bias});
}

const LayerDefs conv_transpose_layers{{"conv_transpose",
                                       conv_keys({{"output_padding", KeyKind::axes, Ints{0}}}),
                                       build_conv_transpose}};

}  // namespace

const OpDef add_bias_op{.name = "add_bias",
                        .reference = add_bias,
                        .gradient = bias_gradient,
                        .infer = like_input,
                        .onnx = bias_to_onnx,
                        .formula = bias_formula};

Ints implied_after(const Window& window) {
  Ints after;
  for (const WindowAxis& axis : window.axes()) {
    const int64_t needed = axis.source(axis.out - 1, axis.kernel - 1) + 1 - axis.in;
    after.push_back(std::min(axis.after, needed + axis.stride - 1));
  }
  return after;
}

}  // namespace convolt
