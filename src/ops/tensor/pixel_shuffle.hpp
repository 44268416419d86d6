#pragma once

#include "ir/layer.hpp"
#include "ir/problem.hpp"

namespace convolt {

struct PixelShuffleSettings {
  int64_t scale = 1;  ///< r
};
CONVOLT_ATTRIBUTE(PixelShuffleSettings, scale)

/// (x) -> y. Each run of r × r channels becomes one channel of an image r times as high and wide.
extern const OpDef pixel_shuffle_op;

/// (dy) -> dx: the way back.
extern const OpDef pixel_shuffle_grad_op;

/// Where the elements of either operator go.
struct PixelShuffle {
  Extents small;
  Extents large;
  uint32_t width = 1;  ///< Of the large image.
  uint32_t scale = 1;
  bool backward = false;

  /// For tensors that lie in `layout`.
  static PixelShuffle of(const Problem& problem, Layout layout = Layout::channels_last);

  /// Copies the element of example `n` that comes `index`th in a large image, channels last.
  template <class T>
  void copy(int64_t n, uint32_t index, const T* from, T* to) const {
    const auto channels = static_cast<uint32_t>(large.channels);
    const uint32_t c = index % channels;
    const uint32_t position = index / channels;
    const uint32_t y = position / width;
    const uint32_t x = position % width;
    const int64_t in_large = large.offset(n, c, position);
    const int64_t in_small = small.offset(n, (c * scale + y % scale) * scale + x % scale,
                                          y / scale * (width / scale) + x / scale);
    to[backward ? in_small : in_large] = from[backward ? in_large : in_small];
  }

  int64_t example_size() const { return large.channels * large.positions; }
};

}  // namespace convolt
