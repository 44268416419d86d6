#include "ops/nn/conv.hpp"

#include <algorithm>

#include "ops/definition.hpp"
#include "ops/nn/mask.hpp"

namespace convolt {
namespace {

/// Calls `visit(x, weight, y)` with the offsets of every product in the convolution.
template <class Visitor>
void for_each_conv_product(const Convolution& conv, const Visitor& visit) {
  const std::vector<Tap> taps = conv.window.taps();
  const int64_t in_channels = conv.x.shape[1];
  const int64_t out_channels = conv.y.shape[1];
  const int64_t group_size = in_channels / conv.groups;
  for (int64_t n = 0; n < conv.x.shape[0]; ++n) {
    for (int64_t k = 0; k < out_channels; ++k) {
      const int64_t first_channel = k / (out_channels / conv.groups) * group_size;
      for (int64_t c = 0; c < group_size; ++c) {
        const int64_t x = (n * in_channels + first_channel + c) * conv.window.inputs();
        const int64_t weight = (k * group_size + c) * conv.window.volume();
        const int64_t y = (n * out_channels + k) * conv.window.outputs();
        for (const Tap& tap : taps) visit(x + tap.in, weight + tap.tap, y + tap.out);
      }
    }
  }
}

void conv_forward(Operands& operands) {
  const Convolution conv = Convolution::of(operands.problem());
  conv.multiply(operands.input(Weighted::x), operands.input(Weighted::weight), operands.output());
  const auto y = operands.output(Conv::y);
  apply_epilogue(operands, conv.y, y);
  const auto sums = operands.output(Conv::sums);
  if (sums.empty()) return;
  for_each_element(conv.y, [&](int64_t i, int64_t c) {
    sums[c] += y[i];
    sums[conv.y.shape[1] + c] += y[i] * y[i];
  });
}

void data_grad(Operands& operands) {
  const auto dy = operands.input(0);
  const auto weight = operands.input(1);
  const auto dx = operands.output();
  for_each_conv_product(Convolution::of(operands.problem()),
                        [&](int64_t i, int64_t w, int64_t o) { dx[i] += dy[o] * weight[w]; });
}

void masked_data_grad(Operands& operands) {
  data_grad(operands);
  masked_sum(operands.problem().output(), operands.output(),
             operands.raw_input<uint8_t>(MaskedDataGrad::mask),
             operands.input(MaskedDataGrad::more_dx), operands.output());
}

void activated_conv_data_grad(Operands& operands) {
  data_grad(operands);
  apply_activation_gradient(operands);
}

void weight_grad(Operands& operands) {
  const auto dy = operands.input(0);
  const auto x = operands.input(1);
  const auto dweight = operands.output();
  for_each_conv_product(Convolution::of(operands.problem()),
                        [&](int64_t i, int64_t w, int64_t o) { dweight[w] += dy[o] * x[i]; });
}

void conv_gradient(Backprop& backprop) {
  const Convolution conv = Convolution::of(backprop.graph().problem(backprop.node()));
  product_gradient(backprop, epilogue_gradient(backprop), conv.settings(), conv_data_grad_op,
                   conv_weight_grad_op);
}

/// Where the data gradient is a layer: a transposed convolution.
void transposed_gradient(Backprop& backprop) {
  const Node& node = backprop.node();
  const ValueId dy = backprop.output_gradient();
  backprop.add(conv_weight_grad_op, node.attrs, {node.input(0), dy}, {backprop.gradient_for(1)});
  backprop.add(conv_op, node.attrs, {dy, node.input(1)}, {backprop.gradient_for(0)});
}

int64_t conv_flops(const Problem& problem) { return Convolution::of(problem).flops(); }

Types infer_conv(const Problem& problem) {
  const TensorType& x = problem.input();
  const Window window = problem.attrs.get<ConvSettings>().window;
  return {x.with(window.output_shape(x.shape[0], problem.input(Weighted::weight).shape[0]))};
}

Types infer_transposed(const Problem& problem) {
  const auto [window, groups] = problem.attrs.get<ConvSettings>();
  const TensorType& x = problem.input();
  return {x.with(joined({x.shape[0], problem.input(Weighted::weight).shape[1] * groups},
                        window.each(&WindowAxis::in)))};
}

Keys onnx_attributes(const Convolution& conv) {
  const Window& window = conv.window;
  return window.to_onnx(window.each(&WindowAxis::before), window.each(&WindowAxis::after))
      .set("dilations", window.each(&WindowAxis::dilation))
      .set("group", conv.groups);
}

OnnxNames conv_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  return {onnx.add("Conv", in, onnx_attributes(Convolution::of(problem)))};
}

/// ONNX Runtime takes no output padding of a stride or more, so whole strides of it become zeros
/// after the input.
OnnxNames transposed_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const Convolution conv = Convolution::of(problem);
  Ints strides;
  Ints rest;
  for (const WindowAxis& axis : conv.window.axes()) {
    strides.push_back(-axis.overhang() / axis.stride);
    rest.push_back(-axis.overhang() % axis.stride);
  }
  const Ints none(strides.size(), 0);
  const std::string x = strides == none ? in[0] : onnx.padded(in[0], none, strides, 0);
  return {onnx.add("ConvTranspose", {x, in[1]}, onnx_attributes(conv).set("output_padding", rest))};
}

ValueIds build_conv(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  const Window window = Window::from_keys(keys, x.shape);
  const int64_t channels = keys.integer("channels");
  const int64_t groups = checked_groups(keys, x.shape[1]);
  const Shape weight =
      with_batch(channels, with_batch(x.shape[1] / groups, window.each(&WindowAxis::kernel)));
  return builder.add_node(conv_op, ConvSettings{window, groups},
                          weighted_inputs(builder, inputs[0], weight, keys.flag("bias")));
}

const LayerDefs conv_layers{{"conv", conv_keys({}), build_conv}};

}  // namespace

const OpDef conv_op{.name = "conv",
                    .reference = conv_forward,
                    .gradient = conv_gradient,
                    .flops = conv_flops,
                    .infer = infer_conv,
                    .onnx = conv_to_onnx};
const OpDef conv_data_grad_op{.name = "conv_data_grad",
                              .reference = data_grad,
                              .gradient = transposed_gradient,
                              .flops = conv_flops,
                              .infer = infer_transposed,
                              .onnx = transposed_to_onnx};
const OpDef masked_data_grad_op{"masked_data_grad", masked_data_grad, nullptr, conv_flops};
const OpDef activated_conv_data_grad_op{"activated_conv_data_grad", activated_conv_data_grad,
                                        nullptr, conv_flops};
const OpDef conv_weight_grad_op{"conv_weight_grad", weight_grad, nullptr, conv_flops};

Convolution Convolution::of(const Problem& problem) {
  const bool data = problem.is(conv_data_grad_op) || problem.is(masked_data_grad_op) ||
                    problem.is(activated_conv_data_grad_op);
  const bool weights = problem.is(conv_weight_grad_op);
  const auto settings = problem.attrs.get<ConvSettings>();
  Convolution conv{.x = data ? problem.output() : problem.input(weights ? 1 : 0),
                   .weight = weights ? problem.output() : problem.input(1),
                   .y = data || weights ? problem.input() : problem.output(),
                   .window = settings.window,
                   .groups = settings.groups};
  conv.y.shape = conv.window.output_shape(conv.x.shape[0], conv.weight.shape[0]);
  return conv;
}

bool Convolution::is_matrix_product() const {
  return groups == 1 && std::ranges::all_of(window.axes(), [](const WindowAxis& axis) {
           return axis.kernel == 1 && axis.stride == 1 && axis.before == 0 && axis.in == axis.out;
         });
}

bool Convolution::is_depthwise_3x3() const {
  const auto fits = [&](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.dilation == 1 && axis.stride <= 2 &&
           axis.stride == window.height.stride;
  };
  return groups == x.shape[1] && groups == y.shape[1] && window.rank == 2 && fits(window.height) &&
         fits(window.width);
}

std::optional<Convolution> Convolution::flipped() const {
  Convolution turned = *this;
  for (int i = 0; i < window.rank; ++i) {
    WindowAxis& axis = turned.window.axis(i);
    if (axis.stride != 1) return {};
    std::swap(axis.in, axis.out);
    axis.before = axis.span() - 1 - axis.before;
  }
  std::swap(turned.x, turned.y);
  if (turned.x.shape[1] % 8 != 0) return {};
  return turned;
}

void Convolution::multiply(std::span<const double> input, std::span<const double> weights,
                           std::span<double> output) const {
  for_each_conv_product(
      *this, [&](int64_t i, int64_t w, int64_t o) { output[o] += input[i] * weights[w]; });
}

int64_t checked_groups(const Keys& keys, int64_t in_channels) {
  const int64_t channels = keys.integer("channels");
  const int64_t groups = keys.integer("groups");
  if (in_channels % groups != 0 || channels % groups != 0) {
    fail(ErrorCode::invalid_model,
         "'groups' is {}; expected a divisor of both the input's {} channels and the output's {}",
         groups, in_channels, channels);
  }
  return groups;
}

std::vector<Key> conv_keys(const std::vector<Key>& more) {
  std::vector<Key> keys{{"channels", KeyKind::integer, {}, 1},
                        {"kernel", KeyKind::axes, {}, 1},
                        {"stride", KeyKind::axes, Ints{1}, 1},
                        {"padding", KeyKind::padding, Ints{0}},
                        {"dilation", KeyKind::axes, Ints{1}, 1},
                        {"groups", KeyKind::integer, int64_t{1}, 1},
                        {"bias", KeyKind::flag, true}};
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

}  // namespace convolt
