#pragma once

#include <algorithm>
#include <bit>

#include "backends/cuda/kernels/kernels.hpp"
#include "backends/cuda/stream.hpp"

namespace convolt::cuda {

inline constexpr int block_threads = 256;
inline constexpr int warp_threads = 32;
inline constexpr unsigned whole_warp = 0xFFFFFFFFU;

struct Grid {
  dim3 blocks;
  dim3 threads = block_threads;
  std::size_t shared_bytes = 0;

  /// A thread for each of `count` items. Nothing that fits in memory needs 2^31 blocks.
  static Grid over(int64_t count) {
    return {static_cast<unsigned>(ceil_div(count, block_threads))};
  }
};

/// Every kernel calls this before it touches global memory. From Hopper on, a kernel is started
/// while the one before it still runs, which hides the time that a launch takes, and waits here.
///
/// No kernel may declare a pointer `__restrict__`: the compiler could move its loads above this.
__device__ inline void await_inputs() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

template <class... Parameters, class... Arguments>
void enqueue(const Launch& launch, const Grid& grid, void (*kernel)(Parameters...),
             const Arguments&... arguments) {
  const CudaStream& stream = CudaStream::of(launch);
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{grid.blocks,  grid.threads, grid.shared_bytes,
                                  stream.get(), &early,       stream.gpu().overlaps_launches()};
  check(cudaLaunchKernelEx(&config, kernel, arguments...), "a kernel's launch");
}

/// How many threads fill the GPU, whatever their kernel.
inline int64_t threads_to_fill(const Gpu& gpu) { return int64_t{2048} * gpu.multiprocessors; }

/// How many blocks of `kernel` the whole GPU runs at once.
template <class... Parameters>
int resident_blocks(const Gpu& gpu, void (*kernel)(Parameters...), int threads = block_threads,
                    std::size_t shared_bytes = 0) {
  int blocks = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, threads, shared_bytes),
        "cudaOccupancyMaxActiveBlocksPerMultiprocessor");
  return blocks * gpu.multiprocessors;
}

__device__ inline int64_t thread_index() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

/// Division by a multiplication and a shift (Granlund and Montgomery, 1994), for a divisor below
/// 2^31 and a dividend whose highest bit is clear.
class Divisor {
 public:
  Divisor(int64_t divisor = 1) : divisor_(divisor), shift_(std::bit_width<uint64_t>(divisor - 1)) {
    // The excess of 2^shift over the divisor, as a fraction of the divisor, by long division.
    const uint64_t excess = ((uint64_t{1} << shift_) - divisor_) << 32;
    const uint64_t high = excess / divisor_;
    short_factor_ = static_cast<uint32_t>(high + 1);
    long_factor_ = (high << 32) + (excess % divisor_ << 32) / divisor_ + 1;
  }

  CONVOLT_HOST_DEVICE int value() const { return static_cast<int>(divisor_); }

  template <class Index>
  __device__ Index quotient(Index index) const {
    const auto n = static_cast<std::make_unsigned_t<Index>>(index);
    if constexpr (sizeof(Index) == 4) {
      return (__umulhi(n, short_factor_) + n) >> shift_;
    } else {
      return (__umul64hi(n, long_factor_) + n) >> shift_;
    }
  }

  /// Takes the fastest axis off a flat index: returns the remainder and leaves the quotient.
  template <class Index>
  __device__ int peel(Index& index) const {
    const auto whole = static_cast<uint32_t>(index);
    index = quotient(index);
    return static_cast<int>(whole - static_cast<uint32_t>(index) * divisor_);
  }

 private:
  uint32_t divisor_;
  uint32_t shift_;
  uint32_t short_factor_ = 0;
  uint64_t long_factor_ = 0;
};

/// Combines a value over each group of `width` neighbouring threads, a power of two up to a warp.
/// The whole warp must call it, and every thread gets its group's result.
template <class T, class Combine>
__device__ T across(int width, T value, const Combine& combine) {
  for (int step = width / 2; step > 0; step /= 2) {
    value = combine(value, __shfl_xor_sync(whole_warp, value, step));
  }
  return value;
}

template <class T>
__device__ T sum_across(int width, T value) {
  return across(width, value, [](T a, T b) { return a + b; });
}

/// The same for groups of up to 1024 threads. The whole block must call it.
template <class T, class Combine>
__device__ T across_warps(int width, T value, const Combine& combine) {
  value = across(min(width, warp_threads), value, combine);
  if (width <= warp_threads) return value;
  __shared__ T by_warp[warp_threads];
  const int warps = width / warp_threads;
  const int warp = threadIdx.x / warp_threads;
  __syncthreads();
  if (threadIdx.x % warp_threads == 0) by_warp[warp] = value;
  __syncthreads();
  return across(warps, by_warp[(warp & -warps) + (threadIdx.x & (warps - 1))], combine);
}

}  // namespace convolt::cuda
