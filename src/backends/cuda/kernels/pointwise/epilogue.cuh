#pragma once

#include "backends/cuda/kernels/pointwise/product.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"

namespace convolt::cuda {

/// All that a thread does for a `PointwiseProduct` after the product itself. `Threads` threads
/// share a tile of `Channels`, of which a warp has `Strips` × 16 rows and `Groups` × 32 channels.
template <class T, int Strips, int Groups, int Threads, int Channels>
class ProductEpilogue {
 public:
  /// The shared memory that a tile needs, in chunks.
  __host__ __device__ static constexpr int size(bool has_residual) {
    return Channels / 2 + (has_residual ? packs * Threads : 0);
  }

  /// `width` is y's, in chunks. The warp starts at `warp_channel` of the tile.
  __device__ ProductEpilogue(const PointwiseProduct::Operands& operands, Chunk* shared, int width,
                             int first_channel, int warp_channel)
      : a_(operands),
        affine_(shared),
        residual_(shared + Channels / 2 + threadIdx.x),
        width_(width),
        first_chunk_(first_channel / 8),
        own_chunk_(warp_channel / 8 + threadIdx.x % 4) {}

  /// Starts to copy the tile's scales and shifts.
  __device__ void fetch_affine() const {
    if (a_.affine == nullptr || threadIdx.x >= Channels / 2) return;
    const int chunk = 2 * first_chunk_ + threadIdx.x % (Channels / 4);
    const int half = threadIdx.x / (Channels / 4);
    start_cached_copy(affine_ + threadIdx.x,
                      reinterpret_cast<const Chunk*>(a_.affine) + half * 2 * width_ + chunk,
                      chunk < 2 * width_);
  }

  /// Starts to load the residual and the mask for the warp's rows from `first` on, of all `rows`.
  __device__ void fetch_rows(int64_t first, int64_t rows) {
    const int64_t row = first + threadIdx.x % warp_threads / 4;
    start_ = row * width_ + first_chunk_ + own_chunk_;
    rows_ = static_cast<int>(min(rows - row, int64_t{16 * Strips}));
    if (a_.residual != nullptr) {
      each<packs>([&](int i) {
        start_copy(residual_ + i * Threads, static_cast<const Chunk*>(a_.residual) + index_of(i),
                   exists(i));
      });
    }
    if (a_.mask != nullptr) {
      each<packs>([&](int i) { masks_[i] = exists(i) ? a_.mask[index_of(i)] : 0; });
    }
  }

  /// Writes those rows of y, once the copies have arrived.
  __device__ void finish(float (&sums)[Strips][4 * Groups][4], const Clamp& clamp,
                         Smooth smooth) const {
    const auto sum_of = [&](int i, int c) -> float& {
      const int line = i / Groups;
      return sums[line / 2][i % Groups * 4 + c / 2][line % 2 * 2 + c % 2];
    };
    each<Groups>([&](int group) {
      if (a_.affine == nullptr) return;
      const auto* factors = reinterpret_cast<const float*>(affine_);
      const Floats<8> scale = load<8>(factors, own_chunk_ + 4 * group).floats();
      const Floats<8> shift = load<8>(factors + Channels, own_chunk_ + 4 * group).floats();
      each<2 * Strips * 8>([&](int i) {
        float& sum = sum_of(i / 8 * Groups + group, i % 8);
        sum = fma(sum, scale[i % 8], shift[i % 8]);
      });
    });
    smooth.apply<8 * packs>([&](int i) -> float& { return sum_of(i / 8, i % 8); });
    each<packs>([&](int i) {
      Floats<8> values;
      each<8>([&](int c) { values[c] = sum_of(i, c); });
      if (a_.residual != nullptr) {
        const auto terms = load<8>(reinterpret_cast<const T*>(residual_), i * Threads).floats();
        each<8>([&](int c) { values[c] += terms[c]; });
      }
      if (a_.mask != nullptr) {
        each<8>([&](int c) { values[c] = (masks_[i] >> c & 1) != 0 ? values[c] : 0; });
      }
      Packed<T, 8> result = rounded<T>(values);
      if (a_.new_mask != nullptr) {
        unsigned bits = 0;
        each<8>([&](int c) { bits |= clamp.passes(values[c]) ? 1U << c : 0; });
        if (exists(i)) a_.new_mask[index_of(i)] = static_cast<uint8_t>(bits);
      }
      if (clamp.low == 0) result = clamped(clamp, result);
      if (exists(i)) store(static_cast<T*>(a_.y), index_of(i), result);
    });
  }

 private:
  /// Pack i lies in group i % Groups, and 8 × (i / Groups) rows below the thread's first.
  static constexpr int packs = 2 * Strips * Groups;

  __device__ int64_t index_of(int i) const {
    return start_ + (i / Groups * 8 * width_ + i % Groups * 4);
  }

  __device__ bool exists(int i) const {
    return i / Groups * 8 < rows_ && first_chunk_ + own_chunk_ + i % Groups * 4 < width_;
  }

  const PointwiseProduct::Operands& a_;
  Chunk *affine_, *residual_;
  int width_, first_chunk_, own_chunk_;
  int64_t start_ = 0;
  int rows_ = 0;
  unsigned masks_[packs] = {};
};

}  // namespace convolt::cuda
