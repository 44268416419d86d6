#include "ops/nn/pool.hpp"

#include <algorithm>

#include "ops/definition.hpp"

namespace convolt {
namespace {

/// Calls `visit(tap)` for every tap of every plane, with `in` and `out` as offsets in the tensors.
template <class Visitor>
void for_each_tap(const Window& window, int64_t input_size, const Visitor& visit) {
  const std::vector<Tap> taps = window.taps();
  for (int64_t plane = 0; plane < input_size / window.inputs(); ++plane) {
    for (const Tap& tap : taps) {
      visit(Tap{plane * window.outputs() + tap.out, tap.tap, plane * window.inputs() + tap.in});
    }
  }
}

double divisor(const Window& w, int64_t out, bool count_padding) {
  return static_cast<double>(
      w.depth.count(out / w.width.out / w.height.out % w.depth.out, count_padding) *
      w.height.count(out / w.width.out % w.height.out, count_padding) *
      w.width.count(out % w.width.out, count_padding));
}

void max_forward(Operands& operands) {
  pool_maxima(operands.attrs().get<PoolSettings>().window,
              operands.attrs().get<PoolSettings>().ignore_nan, operands.input(), operands.output(0),
              operands.output(1));
}

void max_backward(Operands& operands) {
  const Window window = operands.attrs().get<PoolSettings>().window;
  const auto dy = operands.input(0);
  const auto winners = operands.input(1);
  const auto dx = operands.output();
  for_each_tap(window, std::ssize(dx), [&](const Tap& tap) {
    if (static_cast<int64_t>(winners[tap.out]) == tap.tap) dx[tap.in] += dy[tap.out];
  });
}

void avg_forward(Operands& operands) {
  const Window window = operands.attrs().get<PoolSettings>().window;
  const bool count_padding = operands.attrs().get<PoolSettings>().count_padding;
  const auto x = operands.input();
  const auto y = operands.output();
  for_each_tap(window, std::ssize(x), [&](const Tap& tap) { y[tap.out] += x[tap.in]; });
  for (int64_t i = 0; i < std::ssize(y); ++i) y[i] /= divisor(window, i, count_padding);
}

void avg_backward(Operands& operands) {
  const Window window = operands.attrs().get<PoolSettings>().window;
  const bool count_padding = operands.attrs().get<PoolSettings>().count_padding;
  const auto dy = operands.input();
  const auto dx = operands.output();
  for_each_tap(window, std::ssize(dx), [&](const Tap& tap) {
    dx[tap.in] += dy[tap.out] / divisor(window, tap.out, count_padding);
  });
}

void max_gradient(Backprop& backprop) {
  backprop.add(max_pool_grad_op, backprop.attrs(),
               {backprop.output_gradient(), backprop.node().output(1)}, {backprop.gradient_for(0)});
}

void avg_gradient(Backprop& backprop) {
  backprop.add(avg_pool_grad_op, backprop.attrs(), {backprop.output_gradient()},
               {backprop.gradient_for(0)});
}

Window pool_window(const Keys& keys, const Shape& input) {
  const Window window = Window::from_keys(keys, input);
  for (const WindowAxis& axis : window.axes()) {
    if (std::max(axis.before, axis.after) >= axis.span()) {
      fail(ErrorCode::invalid_model, "'padding' is {}; expected less than the window of {}",
           std::max(axis.before, axis.after), axis.span());
    }
  }
  // Kernels visit the padding too.
  constexpr double most_cells = 1 << 20;
  double cells = 1;
  for (const WindowAxis& axis : window.axes()) cells *= static_cast<double>(axis.kernel);
  const auto positions = static_cast<double>(element_count(window.each(&WindowAxis::in)));
  if (cells > std::max(most_cells, positions)) {
    fail(ErrorCode::invalid_model,
         "its window has {} cells; expected at most {}, or as many as its input has", cells,
         most_cells);
  }
  return window;
}

ValueId build_max(LayerBuilder& builder, const Keys& keys, std::span<const ValueId> inputs) {
  const TensorType x = builder.type(inputs[0]);
  const Window window = pool_window(keys, x.shape);
  const TensorType y = x.with(window.output_shape(x.shape[0], x.shape[1]));
  const ValueId winners =
      builder.training() ? builder.graph().add_value(y.with(winner_type(window))) : no_value;
  return builder.add(max_pool_op, PoolSettings{window, keys.text("nan") == "ignore"}, {inputs[0]},
                     y, {winners});
}

ValueId build_avg(LayerBuilder& builder, const Keys& keys, std::span<const ValueId> inputs) {
  const TensorType x = builder.type(inputs[0]);
  const Window window = pool_window(keys, x.shape);
  return builder.add(avg_pool_op,
                     PoolSettings{.window = window, .count_padding = keys.flag("count_padding")},
                     {inputs[0]}, x.with(window.output_shape(x.shape[0], x.shape[1])));
}

/// A global pool is an ordinary one whose window is its whole input.
template <auto Build>
ValueId build_global(LayerBuilder& builder, const Keys&, std::span<const ValueId> inputs) {
  const Shape shape = builder.type(inputs[0]).shape;
  return Build(builder,
               {{"kernel", without_batch(without_batch(shape))},
                {"padding", Ints{0}},
                {"nan", std::string("propagate")},
                {"count_padding", true}},
               inputs);
}

const Key kernel_key{"kernel", KeyKind::axes, {}, 1};
const Key stride_key{.name = "stride", .kind = KeyKind::axes, .min = 1, .optional = true};
const Key padding_key{"padding", KeyKind::padding, Ints{0}};
const Key dilation_key{"dilation", KeyKind::axes, Ints{1}, 1};
const Key ceil_key{"ceil", KeyKind::flag, false};
const Key nan_key{.name = "nan",
                  .kind = KeyKind::choice,
                  .fallback = std::string("propagate"),
                  .choices = {"propagate", "ignore"}};
const Key count_padding_key{"count_padding", KeyKind::flag, true};

const LayerDefs layers{
    {"max_pool", {kernel_key, stride_key, padding_key, dilation_key, ceil_key, nan_key}, build_max},
    {"avg_pool", {kernel_key, stride_key, padding_key, ceil_key, count_padding_key}, build_avg},
    {"global_max_pool", {}, build_global<build_max>},
    {"global_avg_pool", {}, build_global<build_avg>}};

}  // namespace

const OpDef max_pool_op{"max_pool", max_forward, max_gradient};
const OpDef max_pool_grad_op{"max_pool_grad", max_backward};
const OpDef avg_pool_op{"avg_pool", avg_forward, avg_gradient};
const OpDef avg_pool_grad_op{"avg_pool_grad", avg_backward};

void pool_maxima(const Window& window, bool ignore_nan, std::span<const double> x,
                 std::span<double> y, std::span<double> winners) {
  std::fill(y.begin(), y.end(), -std::numeric_limits<double>::infinity());
  int64_t current = -1;
  for_each_tap(window, std::ssize(x), [&](const Tap& tap) {
    if (tap.out != current || beats(x[tap.in], y[tap.out], ignore_nan)) {
      y[tap.out] = x[tap.in];
      if (!winners.empty()) winners[tap.out] = static_cast<double>(tap.tap);
    }
    current = tap.out;
  });
}

}  // namespace convolt
