#include "ops/nn/window.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ir/onnx_graph.hpp"

namespace convolt {
namespace {

/// ONNX's SAME_UPPER: ceil(in / stride) outputs, and the odd cell of padding at the end.
void pad_to_same(WindowAxis& axis) {
  const int64_t reach = (ceil_div(axis.in, axis.stride) - 1) * axis.stride + axis.span();
  const int64_t total = std::max<int64_t>(reach - axis.in, 0);
  axis.before = total / 2;
  axis.after = total - axis.before;
}

int64_t output_size(const WindowAxis& axis, bool ceil) {
  const int64_t slack =
      axis.before + axis.in + axis.after - axis.span() + (ceil ? axis.stride - 1 : 0);
  if (slack < 0) return 0;
  const int64_t out = slack / axis.stride + 1;
  // Rounding up never adds a window that starts beyond the input.
  return ceil && axis.source(out - 1, 0) >= axis.in ? out - 1 : out;
}

}  // namespace

int spatial_rank(const Shape& input) {
  const int rank = static_cast<int>(input.size()) - 2;
  if (rank < 1 || rank > 3) {
    fail(ErrorCode::invalid_model,
         "its input is {}; expected channels and 1 to 3 spatial axes, such as 3x32x32",
         to_string(without_batch(input)));
  }
  return rank;
}

Ints for_each_axis(const Keys& keys, std::string_view name, int rank, int per_axis) {
  Ints values = keys.integers(name);
  if (values.size() == 1) values.resize(static_cast<std::size_t>(rank) * per_axis, values[0]);
  if (std::ssize(values) != rank * per_axis) {
    fail(ErrorCode::invalid_model,
         "'{}' is given for {} axes, but the input has {} spatial axes; expected one number, or "
         "one for each axis",
         name, std::ssize(values) / per_axis, rank);
  }
  return values;
}

Window Window::from_keys(const Keys& keys, const Shape& input) {
  Window window{spatial_rank(input)};
  const int rank = window.rank;
  const bool same = std::holds_alternative<std::string>(*keys.find("padding"));
  const Ints kernel = for_each_axis(keys, "kernel", rank);
  const Ints stride = keys.has("stride") ? for_each_axis(keys, "stride", rank) : kernel;
  const Ints dilation =
      keys.has("dilation") ? for_each_axis(keys, "dilation", rank) : Ints(rank, 1);
  const Ints padding = same ? Ints(6, 0) : for_each_axis(keys, "padding", rank, 2);
  for (int i = 0; i < rank; ++i) {
    WindowAxis& axis = window.axis(i);
    axis = {input[2 + i], 0, kernel[i], stride[i], dilation[i], padding[2 * i], padding[2 * i + 1]};
    if (same) pad_to_same(axis);
    axis.out = output_size(axis, !same && keys.has("ceil") && keys.flag("ceil"));
    if (axis.out == 0) {
      fail(ErrorCode::invalid_model,
           "its window spans {}, but its input {} has only {} on that axis, padding included; "
           "expected a larger input, a smaller kernel or more padding",
           axis.span(), to_string(without_batch(input)), axis.before + axis.in + axis.after);
    }
  }
  return window;
}

WindowAxis& Window::axis(int index) {
  const int from_last = rank - 1 - index;
  return from_last == 0 ? width : from_last == 1 ? height : depth;
}

std::vector<WindowAxis> Window::axes() const {
  const std::vector<WindowAxis> all{depth, height, width};
  return {all.end() - rank, all.end()};
}

Ints Window::each(int64_t WindowAxis::*field) const {
  Ints values;
  for (const WindowAxis& axis : axes()) values.push_back(axis.*field);
  return values;
}

Keys Window::to_onnx(const Ints& before, const Ints& after) const {
  return {{"kernel_shape", each(&WindowAxis::kernel)},
          {"strides", each(&WindowAxis::stride)},
          {"pads", joined(before, after)}};
}

Shape Window::output_shape(int64_t batch, int64_t channels) const {
  return with_batch(batch, with_batch(channels, each(&WindowAxis::out)));
}

bool Window::is_global() const {
  return std::ranges::all_of(axes(), [](const WindowAxis& a) {
    return a.kernel == a.in && a.span() == a.in && a.out == 1 && a.before + a.after == 0;
  });
}

std::vector<Tap> Window::taps() const {
  std::vector<Tap> result;
  for (int64_t out = 0; out < outputs(); ++out) {
    for (int64_t tap = 0; tap < volume(); ++tap) {
      const int64_t z =
          depth.source(out / width.out / height.out, tap / width.kernel / height.kernel);
      const int64_t y =
          height.source(out / width.out % height.out, tap / width.kernel % height.kernel);
      const int64_t x = width.source(out % width.out, tap % width.kernel);
      if (z >= 0 && z < depth.in && y >= 0 && y < height.in && x >= 0 && x < width.in) {
        result.push_back({out, tap, (z * height.in + y) * width.in + x});
      }
    }
  }
  return result;
}

}  // namespace convolt
