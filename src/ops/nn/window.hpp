#pragma once

#include <span>

#include "ir/attrs.hpp"
#include "ir/keys.hpp"
#include "ir/layer.hpp"

namespace convolt {

/// How many spatial axes a layer's input has. Throws `ErrorCode::invalid_model` unless 1 to 3.
int spatial_rank(const Shape& input);

/// A key's entries, `per_axis` for each of `rank` axes. Throws if it has another number.
Ints for_each_axis(const Keys& keys, std::string_view name, int rank, int per_axis = 1);

/// How a window slides along one spatial axis.
struct WindowAxis {
  int64_t in = 1;
  int64_t out = 1;
  int64_t kernel = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  ///< Padding.
  int64_t after = 0;

  /// The inputs from a window's first to its last.
  CONVOLT_HOST_DEVICE int64_t span() const { return dilation * (kernel - 1) + 1; }

  /// The input that tap `k` of output `o` reads; outside [0, in) it lies in the padding.
  CONVOLT_HOST_DEVICE int64_t source(int64_t o, int64_t k) const {
    return o * stride - before + k * dilation;
  }

  /// How far the last window reaches beyond the padding. It is negative if it stops short.
  int64_t overhang() const { return source(out - 1, kernel - 1) + 1 - in - after; }

  /// How many values output `o` of an average is divided by. Declared padding may count; what a
  /// last window of `ceil` hangs over beyond it never does.
  CONVOLT_HOST_DEVICE int64_t count(int64_t o, bool count_padding) const {
    const int64_t low = count_padding ? -before : 0;
    const int64_t high = count_padding ? in + after : in;
    const int64_t first = source(o, 0);
    return (first + kernel < high ? first + kernel : high) - (first > low ? first : low);
  }
};
CONVOLT_ATTRIBUTE(WindowAxis, in, out, kernel, stride, dilation, before, after)

/// One input of one output's window. All three are positions in row-major order.
struct Tap {
  int64_t out;
  int64_t tap;
  int64_t in;
};

/// The geometry of a convolution or a pooling over 1 to 3 spatial axes. It always has three: those
/// that a tensor lacks come first, and have size 1.
struct Window {
  int rank = 0;
  WindowAxis depth;
  WindowAxis height;
  WindowAxis width;

  /// From a layer's `kernel`, `stride`, `dilation`, `padding` and `ceil`, as far as it has them;
  /// the stride defaults to the kernel. Throws `ErrorCode::invalid_model` if they don't fit.
  static Window from_keys(const Keys& keys, const Shape& input);

  /// Counts among the axes that the tensor has.
  WindowAxis& axis(int index);

  /// The axes that the tensor has.
  std::vector<WindowAxis> axes() const;

  /// One field of each of `axes()`: `each(&WindowAxis::stride)`.
  Ints each(int64_t WindowAxis::*field) const;

  /// The kernel, the strides and this padding, as ONNX's attributes.
  Keys to_onnx(const Ints& before, const Ints& after) const;

  Shape output_shape(int64_t batch, int64_t channels) const;

  CONVOLT_HOST_DEVICE int64_t volume() const { return depth.kernel * height.kernel * width.kernel; }
  CONVOLT_HOST_DEVICE int64_t inputs() const { return depth.in * height.in * width.in; }
  CONVOLT_HOST_DEVICE int64_t outputs() const { return depth.out * height.out * width.out; }

  /// Whether it is one window over the whole input, without padding.
  bool is_global() const;

  /// Every tap that misses the padding, by output and then in the window's order.
  std::vector<Tap> taps() const;
};
CONVOLT_ATTRIBUTE(Window, rank, depth, height, width)

}  // namespace convolt
