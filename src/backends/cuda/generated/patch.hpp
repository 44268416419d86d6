#pragma once

#include <string>

#include "ops/nn/conv.hpp"

namespace convolt::cuda {

/// How the input that a tile of a convolution's output reads lies in shared memory. All sizes count
/// chunks of eight 16-bit values.
///
/// A plane holds one chunk of each pixel, row after row. For one tap, a tile's pixels therefore
/// read neighbouring chunks, which Hopper's tensor cores take where they lie. They also take the
/// margin at the end of each row, whose results are dropped. Under a stride, a plane is sorted by
/// phase.
///
/// If the channels aren't whole chunks, each output column gets its own copy of what it reads in a
/// row, and that counts as one tap. Those copies are made from the raw rows.
struct PatchLayout {
  /// The tile's `columns`, in the sense of a matrix, come in multiples of `grain`.
  PatchLayout(const Convolution& given, int64_t height, int64_t width, int64_t grain);

  /// Whether it can hold a convolution of this kind. The size is another matter.
  static bool suits(const Convolution& conv);

  int64_t chunks() const { return planes * plane_size; }
  int64_t window_chunks() const { return taps * planes; }

  /// The constants of `patch_text::common`, but for those that place the tiles.
  std::string constants() const;

  Convolution conv;
  int64_t tile_height, tile_width;
  bool copies_rows;
  int64_t taps, planes;
  int64_t pitch;    ///< From one row to the next.
  int64_t columns;  ///< From the tile's first pixel to its last.
  int64_t phase_size = 0;
  int64_t plane_size = 0;
  int64_t raw_pitch = 0;
  int64_t raw_chunks = 0;
};

/// At least `size`, and such that a pixel's chunks in so many planes are spread over the banks.
int64_t staggered(int64_t size, int64_t planes);

}  // namespace convolt::cuda
