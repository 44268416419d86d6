#include "ops/nn/pool.hpp"

#include <algorithm>

#include <cmath>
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

Types infer_pool(const Problem& problem) {
  const TensorType& x = problem.input();
  return {x.with(problem.attrs.get<PoolSettings>().window.output_shape(x.shape[0], x.shape[1]))};
}

/// A global average is a sum, and its gradient a broadcast.
std::optional<Formula> avg_formula(const Problem& problem) {
  const Window window = problem.attrs.get<PoolSettings>().window;
  if (!window.is_global()) return {};
  FormulaBuilder builder(problem.inputs);
  return builder.finish(std::string(problem.op->name), {builder.input() * (1.0 / window.inputs())});
}

void specialize_max(const Specialization& lowering) {
  if (lowering.training) keep_winners(lowering.graph, lowering.node);
}

/// A pool's window with `ceil` turned into padding, since runtimes differ on ONNX's `ceil_mode`.
struct OnnxPool {
  explicit OnnxPool(const Problem& problem)
      : window(problem.attrs.get<PoolSettings>().window),
        before(window.each(&WindowAxis::before)),
        none(window.rank, 0) {
    for (const WindowAxis& axis : window.axes()) {
      extra.push_back(std::max<int64_t>(axis.overhang(), 0));
      after.push_back(axis.after + extra.back());
      pads_a_kernel = pads_a_kernel || std::max(axis.before, after.back()) >= axis.kernel;
    }
  }

  Window window;
  Ints before;
  Ints after;  ///< With `extra`.
  Ints extra;
  Ints none;
  bool pads_a_kernel = false;  ///< Dilation allows this, but ONNX Runtime doesn't.
};

OnnxNames max_pool_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  OnnxPool pool(problem);
  if (pool.window.is_global()) return {onnx.add("GlobalMaxPool", in)};
  std::string x = in[0];
  if (pool.pads_a_kernel) {
    x = onnx.padded(x, pool.before, pool.after, -INFINITY);
    pool.before = pool.after = pool.none;
  }
  return {onnx.add("MaxPool", {x},
                   pool.window.to_onnx(pool.before, pool.after)
                       .set("dilations", pool.window.each(&WindowAxis::dilation)))};
}

OnnxNames avg_pool_to_onnx(OnnxGraph& onnx, const Problem& problem, const OnnxNames& in) {
  const OnnxPool pool(problem);
  if (pool.window.is_global()) return {onnx.add("GlobalAveragePool", in)};
  const bool counts = problem.attrs.get<PoolSettings>().count_padding;
  std::string mean =
      onnx.add("AveragePool", in,
               pool.window.to_onnx(pool.before, pool.after).set("count_include_pad", counts));
  if (!counts || pool.extra == pool.none) return {mean};

  // What hangs over was counted too, so the last windows are scaled back.
  const Window& w = pool.window;
  Tensor factors(w.each(&WindowAxis::out));
  for (int64_t i = 0; i < factors.size(); ++i) {
    const int64_t counted = w.depth.count(i / w.width.out / w.height.out, true) *
                            w.height.count(i / w.width.out % w.height.out, true) *
                            w.width.count(i % w.width.out, true);
    factors.values()[i] = static_cast<float>(w.volume()) / static_cast<float>(counted);
  }
  return {onnx.add("Mul", {mean, onnx.constant(factors)})};
}

ValueIds build_max(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Window window = pool_window(keys, builder.type(inputs[0]).shape);
  return builder.add_node(max_pool_op, PoolSettings{window, keys.text("nan") == "ignore"}, inputs);
}

ValueIds build_avg(ModuleBuilder& builder, const Keys& keys, const ValueIds& inputs) {
  const Window window = pool_window(keys, builder.type(inputs[0]).shape);
  return builder.add_node(
      avg_pool_op, PoolSettings{.window = window, .count_padding = keys.flag("count_padding")},
      inputs);
}

/// A global pool is an ordinary one whose window is its whole input.
template <auto Build>
ValueIds build_global(ModuleBuilder& builder, const Keys&, const ValueIds& inputs) {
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

const LayerDefs pool_layers{
    {"max_pool", {kernel_key, stride_key, padding_key, dilation_key, ceil_key, nan_key}, build_max},
    {"avg_pool", {kernel_key, stride_key, padding_key, ceil_key, count_padding_key}, build_avg},
    {"global_max_pool", {}, build_global<build_max>},
    {"global_avg_pool", {}, build_global<build_avg>}};

}  // namespace

const OpDef max_pool_op{.name = "max_pool",
                        .reference = max_forward,
                        .gradient = max_gradient,
                        .infer = infer_pool,
                        .specialize = specialize_max,
                        .onnx = max_pool_to_onnx};
const OpDef max_pool_grad_op{"max_pool_grad", max_backward};
const OpDef avg_pool_op{.name = "avg_pool",
                        .reference = avg_forward,
                        .gradient = avg_gradient,
                        .infer = infer_pool,
                        .onnx = avg_pool_to_onnx,
                        .formula = avg_formula};
const OpDef avg_pool_grad_op{
    .name = "avg_pool_grad", .reference = avg_backward, .formula = avg_formula};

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

void keep_winners(Graph& graph, Node& pool) {
  const DType dtype = winner_type(pool.attrs.get<PoolSettings>().window);
  pool.set_output(1, graph.add_value(graph.type(pool.output()).with(dtype)));
}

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
