#pragma once

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/tensor_core.cuh"
#include "ops/nn/conv.hpp"

namespace convolt::cuda {

/// A rectangle of one image's output, which a block takes at a time.
struct PatchTile {
  int64_t n;
  int top, left;
};

/// Divides an output into Tiles, and lays out the input that one of them reads in shared memory.
///
/// There each output pixel's window is a list of chunks at fixed distances from its first, so the
/// tensor cores read the windows where they lie and no im2col matrix is ever made. Channels in
/// multiples of 8 are stored as they are. Otherwise each output column gets its own copy of the
/// `kernel width × channels` values that it reads in a row, padded to whole chunks.
///
/// Pixels lie an odd number of chunks apart, which spreads a fragment's rows over all banks.
class Patch {
 public:
  /// Tiles of about `pixels`, with sides that are multiples of `grain`.
  Patch(const Window& w, int64_t batch, int64_t channels, int pixels, int grain = 1)
      : height_(w.height),
        width_(w.width),
        channels_(static_cast<int>(channels)),
        copies_rows_(channels % 8 != 0),
        row_values_(static_cast<int>(w.width.kernel * channels)),
        row_chunks_(ceil_div(row_values_, 8)) {
    const auto side = [grain](int size, int most) {
      const int parts = ceil_div(size, std::max(most / grain, 1) * grain);
      return round_up(ceil_div(size, parts), grain);
    };
    tile_width = side(width_.out, 32);
    tile_height = side(height_.out, pixels / tile_width);
    across_ = ceil_div(width_.out, tile_width);
    down_ = ceil_div(height_.out, tile_height);
    tiles = batch * down_.value() * across_.value();
    rows_ = (tile_height - 1) * height_.stride + height_.kernel;
    columns_ = copies_rows_ ? tile_width : (tile_width - 1) * width_.stride + width_.kernel;
    pixel_chunks_ = copies_rows_ ? row_chunks_.value() : channels_ / 8;
    pitch_ = pixel_chunks_.value() | 1;
  }

  /// Whether a convolution is of a kind that a Patch can hold. Its size is another matter.
  static bool suits(const Convolution& conv, const Gpu& gpu) {
    const Window& w = conv.window;
    const auto is_modest = [](const WindowAxis& a) {
      return a.dilation == 1 && a.kernel * a.stride <= 64;
    };
    return gpu.capability >= 80 && size_of(conv.x.dtype) == 2 && conv.groups == 1 && w.rank == 2 &&
           is_modest(w.height) && is_modest(w.width) && conv.y.shape[1] % 8 == 0 &&
           conv.x.shape[1] <= 128 && conv.y.shape[1] <= 256;
  }

  int tile_height = 0;
  int tile_width = 0;
  int64_t tiles = 0;

  /// The shared memory that it takes.
  CONVOLT_HOST_DEVICE int chunks() const { return rows_ * columns_.value() * pitch_; }
  CONVOLT_HOST_DEVICE int window_chunks() const { return height_.kernel * row_chunks_.value(); }
  CONVOLT_HOST_DEVICE int window_values() const { return height_.kernel * row_values_; }
  CONVOLT_HOST_DEVICE int out_height() const { return height_.out; }
  CONVOLT_HOST_DEVICE int out_width() const { return width_.out; }
  CONVOLT_HOST_DEVICE bool copies_rows() const { return copies_rows_; }

  __device__ PatchTile tile(int64_t index) const {
    const int left = across_.peel(index) * tile_width;
    const int top = down_.peel(index) * tile_height;
    return {index, top, left};
  }

  /// Where the window of a tile's pixel starts.
  __device__ int window_start(int y, int x) const {
    return (y * height_.stride * columns_.value() + x * (copies_rows_ ? 1 : width_.stride)) *
           pitch_;
  }

  /// How far a window's chunk lies from that start.
  __device__ int chunk_offset(int chunk) const {
    int column = row_chunks_.peel(chunk);
    const int part = pixel_chunks_.peel(column);
    return (chunk * columns_.value() + column) * pitch_ + part;
  }

  /// The place in a filter of value `i` of a window's chunk, or -1 if that is padding.
  __device__ int filter_index(int chunk, int i) const {
    const int in_row = row_chunks_.peel(chunk) * 8 + i;
    return in_row < row_values_ && chunk < height_.kernel ? chunk * row_values_ + in_row : -1;
  }

  /// The whole block calls this, and then `finish_copies`.
  __device__ void fill(Chunk* patch, const void* x, const PatchTile& tile) const {
    const int count = rows_ * columns_.value() * pixel_chunks_.value();
    const int top = tile.top * height_.stride - height_.before;
    const int left = tile.left * width_.stride - width_.before;
    const int row_size = width_.in * channels_;
    const uint16_t* image = static_cast<const uint16_t*>(x) + tile.n * height_.in * row_size;
    struct Source {
      int target;    // In the patch.
      int part;      // Of its pixel.
      int row;       // The start of its row in the image.
      int in_row;    // Its first value.
      int row_size;  // 0 in the padding above and below.
    };
    const auto source_of = [&](int index) {
      const int part = pixel_chunks_.peel(index);
      const int target = index * pitch_ + part;
      const int column = columns_.peel(index) * (copies_rows_ ? width_.stride : 1);
      const bool inside = static_cast<unsigned>(top + index) < height_.in;
      return Source{target, part, (top + index) * row_size, (left + column) * channels_ + 8 * part,
                    inside ? row_size : 0};
    };
    if (!copies_rows_) {
      for (int i = threadIdx.x; i < count; i += blockDim.x) {
        const Source s = source_of(i);
        const bool exists = static_cast<unsigned>(s.in_row) < s.row_size;
        start_copy(patch + s.target,
                   reinterpret_cast<const Chunk*>(image + (exists ? s.row + s.in_row : 0)), exists);
      }
      return;
    }
    constexpr int depth = 4;
    for (int first = threadIdx.x; first < count; first += depth * blockDim.x) {
      uint32_t values[depth][8];
      int targets[depth];
      each<depth>([&](int d) {
        const Source s = source_of(min(first + d * static_cast<int>(blockDim.x), count - 1));
        const unsigned end = max(min(s.row_size, s.in_row + row_values_ - 8 * s.part), 0);
        const uint16_t* from = image + s.row + s.in_row;
        each<8>(
            [&](int i) { values[d][i] = static_cast<unsigned>(s.in_row + i) < end ? from[i] : 0; });
        targets[d] = s.target;
      });
      each<depth>([&](int d) {
        const auto pair = [&](int i) { return values[d][i] | values[d][i + 1] << 16; };
        if (first + d * blockDim.x < count)
          patch[targets[d]] = {pair(0), pair(2), pair(4), pair(6)};
      });
    }
  }

 private:
  struct Side {
    int in, out, kernel, stride, before;
    explicit Side(const WindowAxis& a)
        : in(a.in), out(a.out), kernel(a.kernel), stride(a.stride), before(a.before) {}
  };

  Side height_, width_;
  int channels_;
  bool copies_rows_;
  int row_values_;  ///< Of one row of a window.
  Divisor row_chunks_;
  Divisor across_, down_;  ///< Tiles in an image.
  int rows_ = 0;
  Divisor columns_;
  Divisor pixel_chunks_;
  int pitch_ = 0;
};

/// Lets `kernel` use `shared_bytes`, and returns how many of its blocks then run at once: 0 if
/// none fits.
template <class... Parameters>
int blocks_with_shared(const Gpu& gpu, void (*kernel)(Parameters...), int threads,
                       std::size_t shared_bytes) {
  if (shared_bytes > gpu.shared_bytes) return 0;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(gpu.shared_bytes)),
        "cudaFuncSetAttribute");
  return resident_blocks(gpu, kernel, threads, shared_bytes);
}

/// A candidate for each distinct tiling. `make(patch)` returns its kernel, if it has one.
template <class Maker>
std::vector<Candidate> for_each_tiling(const Window& window, const TensorType& x, int grain,
                                       const Maker& make) {
  std::vector<Candidate> candidates;
  for (const int pixels : {256, 128, 512}) {
    const Patch patch(window, x.shape[0], x.shape[1], pixels, grain);
    const std::string name =
        "narrow " + std::to_string(patch.tile_height) + "x" + std::to_string(patch.tile_width);
    const auto is_same = [&](const Candidate& other) { return other.name == name; };
    if (std::any_of(candidates.begin(), candidates.end(), is_same)) continue;
    if (const std::optional<Kernel> kernel = make(patch))
      candidates.push_back(ready(name, *kernel));
  }
  return candidates;
}

}  // namespace convolt::cuda
