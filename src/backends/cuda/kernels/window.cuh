#pragma once

#include "backends/cuda/kernels/launch.cuh"
#include "ops/nn/window.hpp"

namespace convolt::cuda {

/// A WindowAxis in the 32 bits that a GPU computes in.
struct Axis {
  int in, out, kernel, stride, dilation, before, after;
  Divisor by_stride;

  explicit Axis(const WindowAxis& a)
      : in(a.in),
        out(a.out),
        kernel(a.kernel),
        stride(a.stride),
        dilation(a.dilation),
        before(a.before),
        after(a.after),
        by_stride(a.stride) {}

  __device__ int source(int o, int k) const { return o * stride - before + k * dilation; }
  __device__ bool holds(int i) const { return static_cast<unsigned>(i) < in; }

  /// The output whose tap `k` reads input `i`, or -1.
  __device__ int reader(int i, int k) const {
    int o = i + before - k * dilation;
    return o >= 0 && by_stride.peel(o) == 0 && o < out ? o : -1;
  }

  __device__ int nearest(int i) const { return min(max(i, 0), in - 1); }

  /// See `WindowAxis::count`.
  __device__ int count(int o, bool count_padding) const {
    const int first = source(o, 0);
    return min(first + kernel, count_padding ? in + after : in) -
           max(first, count_padding ? -before : 0);
  }
};

/// A place in a channels-last tensor of up to three spatial axes.
struct Place {
  int64_t n;
  int z, y, x;
  int column;  ///< A channel, or a pack of them.
};

/// Takes flat indices apart into Places.
struct Places {
  Divisor depth, height, width, columns;

  Places(const Window& w, int64_t WindowAxis::*size, int64_t column_count)
      : depth(w.depth.*size), height(w.height.*size), width(w.width.*size), columns(column_count) {}

  template <class Index>
  __device__ Place at(Index index) const {
    Place place{};
    place.column = columns.peel(index);
    place.x = width.peel(index);
    place.y = height.peel(index);
    place.z = depth.peel(index);
    place.n = index;
    return place;
  }

  __device__ int64_t index(int64_t n, int z, int y, int x, int column) const {
    const int64_t plane = n * depth.value() + z;
    return ((plane * height.value() + y) * width.value() + x) * columns.value() + column;
  }
};

/// A Window over rows of `columns`.
struct Geometry {
  Axis depth, height, width;
  Places inputs, outputs;

  Geometry(const Window& w, int64_t in_columns, int64_t out_columns)
      : depth(w.depth),
        height(w.height),
        width(w.width),
        inputs(w, &WindowAxis::in, in_columns),
        outputs(w, &WindowAxis::out, out_columns) {}
};

}  // namespace convolt::cuda
