#include "ops/nn/softmax.hpp"

#include <algorithm>
#include <cmath>

#include "ops/definition.hpp"

namespace convolt {
namespace {

Lines lines_of(const Operands& operands) {
  return Lines::of(operands.problem().input().with(Layout::channels_first),
                   operands.attrs().get<SoftmaxSettings>().axis);
}

void softmax_forward(Operands& operands) {
  const Lines lines = lines_of(operands);
  const bool log = operands.attrs().get<SoftmaxSettings>().log;
  const auto x = operands.input();
  const auto y = operands.output();
  for (int64_t line = 0; line < lines.count; ++line) {
    const LogSoftmax log_softmax(x, lines, line);
    for (int64_t i = 0; i < lines.length; ++i) {
      const int64_t at = lines.offset(line, i);
      y[at] = log ? log_softmax(x[at]) : std::exp(log_softmax(x[at]));
    }
  }
}

void softmax_backward(Operands& operands) {
  const Lines lines = lines_of(operands);
  const bool log = operands.attrs().get<SoftmaxSettings>().log;
  const auto dy = operands.input(0);
  const auto y = operands.input(1);
  const auto dx = operands.output();
  for (int64_t line = 0; line < lines.count; ++line) {
    double sum = 0;
    for (int64_t i = 0; i < lines.length; ++i) {
      const int64_t at = lines.offset(line, i);
      sum += log ? dy[at] : dy[at] * y[at];
    }
    for (int64_t i = 0; i < lines.length; ++i) {
      const int64_t at = lines.offset(line, i);
      dx[at] = log ? dy[at] - std::exp(y[at]) * sum : y[at] * (dy[at] - sum);
    }
  }
}

void softmax_gradient(Backprop& backprop) {
  backprop.add(softmax_grad_op, backprop.attrs(),
               {backprop.output_gradient(), backprop.node().output()}, {backprop.gradient_for(0)});
}

OnnxNames softmax_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const auto [axis, log] = problem.attrs.get<SoftmaxSettings>();
  return {onnx.add(log ? "LogSoftmax" : "Softmax", in, {{"axis", axis}})};
}

template <bool Log>
ValueIds build_softmax(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const TensorType x = builder.type(inputs[0]);
  const int64_t given = keys.integer("axis");
  const int64_t axis = given < 0 ? given + x.rank() : given;
  if (axis < 0 || axis >= x.rank()) {
    fail(ErrorCode::invalid_model, "'axis' is {}; expected {} to {} for the input {} and its batch",
         given, -x.rank(), x.rank() - 1, to_string(without_batch(x.shape)));
  }
  return builder.add_node(softmax_op, SoftmaxSettings{axis, Log}, inputs);
}

const Key axis_key{"axis", KeyKind::integer, int64_t{1}, -5, 4};

const LayerDefs softmax_layers{{"softmax", {axis_key}, build_softmax<false>},
                               {"log_softmax", {axis_key}, build_softmax<true>}};

}  // namespace

const OpDef softmax_op{.name = "softmax",
                       .reference = softmax_forward,
                       .gradient = softmax_gradient,
                       .infer = like_input,
                       .onnx = softmax_to_onnx};
const OpDef softmax_grad_op{"softmax_grad", softmax_backward};

Lines Lines::of(const TensorType& type, int64_t axis) {
  Lines lines{.count = type.size() / type.shape[axis], .length = type.shape[axis]};
  for (int64_t later = axis + 1; later < type.rank(); ++later) lines.stride *= type.shape[later];
  if (type.layout == Layout::channels_last && axis > 0) {
    lines.stride = axis == 1 ? 1 : lines.stride * type.shape[1];
  }
  return lines;
}

LogSoftmax::LogSoftmax(std::span<const double> x, const Lines& lines, int64_t line)
    : largest_(x[lines.offset(line, 0)]) {
  for (int64_t i = 1; i < lines.length; ++i)
    largest_ = std::max(largest_, x[lines.offset(line, i)]);
  double sum = 0;
  for (int64_t i = 0; i < lines.length; ++i) sum += std::exp(x[lines.offset(line, i)] - largest_);
  log_sum_ = std::log(sum);
}

}  // namespace convolt
