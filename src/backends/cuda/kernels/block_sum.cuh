#pragma once

#include "backends/cuda/kernels/launch.cuh"

namespace convolt::cuda {

/// The sum over a block of `block_threads`, all of which must call it and get the result.
template <class T>
__device__ T sum_across_block(T value) {
  __shared__ T by_warp[block_threads / warp_threads];
  value = sum_across(warp_threads, value);
  __syncthreads();  // An earlier call may still be reading.
  if (threadIdx.x % warp_threads == 0) by_warp[threadIdx.x / warp_threads] = value;
  __syncthreads();
  T total = 0;
  for (const T part : by_warp) total += part;
  return total;
}

/// Calls `visit(index)` for this thread's share of `count` items, whatever the grid's size.
template <class Visitor>
__device__ void stride_over(int64_t count, const Visitor& visit) {
  for (int64_t index = thread_index(); index < count; index += gridDim.x * block_threads) {
    visit(index);
  }
}

/// A grid for `stride_over` whose blocks' partial sums one block can add, with a thread for each.
inline Grid summing_grid(int64_t count) {
  return Grid::over(std::min<int64_t>(count, block_threads * block_threads));
}

}  // namespace convolt::cuda
