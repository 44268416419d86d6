#pragma once

#include "backends/cuda/kernels/columns.cuh"

// Sums over the rows of a channels-last tensor, in a fixed order: within each thread, then within
// each block, and then by a second kernel over the blocks' partial sums.

namespace convolt::cuda {

/// Where `K` sums for each channel go.
template <class Out, int K>
struct Sums {
  Out* totals[K];
  Real<Out>* partials;  ///< blocks × K × channels; scratch memory.

  static std::size_t scratch_bytes(int blocks, int64_t channels) {
    return blocks == 1 ? 0 : sizeof(Real<Out>) * blocks * K * channels;
  }
};

/// Adds up `sums` over threadIdx.y, leaving the result where that is 0. The whole block calls it.
template <class R, int K, int N>
__device__ void sum_over_lanes(Pack<R, N> (&sums)[K]) {
  __shared__ R passed_down[K * N][block_threads / 2];
  const unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (unsigned lanes = blockDim.y; lanes > 1; lanes = (lanes + 1) / 2) {
    const unsigned kept = (lanes + 1) / 2;
    if (threadIdx.y >= kept && threadIdx.y < lanes) {
      each<K * N>([&](int i) { passed_down[i][thread - kept * blockDim.x] = sums[i / N][i % N]; });
    }
    __syncthreads();
    if (threadIdx.y + kept < lanes) {
      each<K * N>([&](int i) { sums[i / N][i % N] += passed_down[i][thread]; });
    }
    __syncthreads();
  }
}

/// The end of a summing kernel. The whole block calls it with each thread's own sums.
template <class Out, int K, int N>
__device__ void hand_over(const Columns& columns, Reals<Out, N> (&sums)[K],
                          const Sums<Out, K>& to) {
  sum_over_lanes(sums);
  if (!columns.leads_block()) return;
  each<K>([&](int k) {
    if (gridDim.y == 1) {
      store(to.totals[k], columns.column(), sums[k]);
    } else {
      store(to.partials, (blockIdx.y * K + k) * int64_t{columns.packs()} + columns.column(),
            sums[k]);
    }
  });
}

/// A block takes eight of the K × channels sums: one 32-byte sector of each row of partial sums.
template <class Out, int K>
__global__ void add_partials(Sums<Out, K> sums, int blocks, int channels) {
  await_inputs();
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  const int width = K * channels;
  Reals<Out, 1> total[1] = {};
#pragma unroll 8
  for (int block = threadIdx.y; block < blocks && index < width; block += blockDim.y) {
    total[0][0] += sums.partials[int64_t{block} * width + index];
  }
  sum_over_lanes(total);
  if (threadIdx.y != 0 || index >= width) return;
  each<K>([&](int k) {
    if (index / channels == k) store(sums.totals[k], index - k * channels, total[0]);
  });
}

template <class Out, int K>
void add_partial_sums(const Launch& launch, const Sums<Out, K>& sums, int blocks,
                      int64_t channels) {
  const Grid grid{static_cast<unsigned>(ceil_div(K * channels, 8)), dim3(8, block_threads / 8)};
  enqueue(launch, grid, add_partials<Out, K>, sums, blocks, static_cast<int>(channels));
}

/// To be called after a kernel that ends in `hand_over`.
template <class Out, int K>
void finish_sums(const Launch& launch, const Sums<Out, K>& sums, int blocks, int64_t channels) {
  if (blocks > 1) add_partial_sums(launch, sums, blocks, channels);
}

/// The sums of x - pivot, and for K = 2 of its squares. `pivot` is a row, or null for zeros.
template <class T, int N, class Out, int K>
__global__ void __launch_bounds__(block_threads)
    sum_powers(Columns columns, const T* x, const T* pivot, Sums<Out, K> to) {
  await_inputs();
  const Reals<T, N> origin =
      pivot == nullptr ? Reals<T, N>{} : load<N>(pivot, columns.column()).floats();
  Reals<T, N> sums[K] = {};
  columns.walk<N == 1 ? 16 : 4>([&](int64_t index) { return load<N>(x, index); },
                                [&](int64_t, const Packed<T, N>& fetched) {
                                  const Reals<T, N> values = fetched.floats();
                                  each<N>([&](int i) {
                                    const Real<T> value = values[i] - origin[i];
                                    sums[0][i] += value;
                                    if constexpr (K == 2) sums[1][i] += value * value;
                                  });
                                });
  hand_over(columns, sums, to);
}

/// `sum_powers` and its second kernel, prepared for one tensor.
template <class T, int N, class Out, int K>
class PowerSums {
 public:
  PowerSums(const Extents& e, const Gpu& gpu)
      : channels_(e.channels),
        columns_(
            Columns::to_sum(e.rows(), e.channels / N, (N == 1 ? 6 : 4) * gpu.multiprocessors)) {}

  std::size_t scratch_bytes() const {
    return Sums<Out, K>::scratch_bytes(columns_.row_blocks(), channels_);
  }

  /// `totals` is K × channels.
  void operator()(const Launch& launch, const T* x, const T* pivot, Out* totals,
                  void* scratch) const {
    Sums<Out, K> sums{{}, static_cast<Real<Out>*>(scratch)};
    for (int k = 0; k < K; ++k) sums.totals[k] = totals + k * channels_;
    enqueue(launch, columns_.grid(), sum_powers<T, N, Out, K>, columns_, x, pivot, sums);
    finish_sums(launch, sums, columns_.row_blocks(), channels_);
  }

 private:
  int64_t channels_;
  Columns columns_;
};

}  // namespace convolt::cuda
