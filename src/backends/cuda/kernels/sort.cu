#include <cub/device/device_radix_sort.cuh>

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "ops/nn/table.hpp"

namespace convolt::cuda {
namespace {

/// Up to here, comparing all pairs in one launch beats the several launches of a radix sort.
constexpr int few_indices = 12'000;

/// A warp for each index counts those that come before it.
__global__ void place_by_rank(int count, const int32_t* indices, int32_t* sorted, int32_t* places) {
  await_inputs();
  const auto place = static_cast<int>(thread_index() / warp_threads);
  if (place >= count) return;
  const int32_t own = indices[place];
  int rank = 0;
#pragma unroll 8
  for (int i = threadIdx.x % warp_threads; i < count; i += warp_threads) {
    rank += indices[i] < own + (i < place ? 1 : 0) ? 1 : 0;
  }
  rank = sum_across(warp_threads, rank);
  sorted[rank] = own;
  places[rank] = place;
}

__global__ void number(int count, int32_t* places) {
  await_inputs();
  if (thread_index() < count) places[thread_index()] = static_cast<int32_t>(thread_index());
}

Kernel sort_indices_kernel(const Problem& problem, const Gpu&) {
  const auto count = static_cast<int>(problem.input().size());
  if (count <= few_indices) {
    return {[=](const Launch& launch) {
      enqueue(launch, Grid::over(int64_t{count} * warp_threads), place_by_rank, count,
              launch.input<int32_t>(), launch.output<int32_t>(0), launch.output<int32_t>(1));
    }};
  }
  // Without a workspace, this only says how large that has to be.
  const auto sort = [count](void* workspace, std::size_t bytes, const Launch& launch) {
    check(cub::DeviceRadixSort::SortPairs(
              workspace, bytes, launch.input<int32_t>(), launch.output<int32_t>(0),
              static_cast<const int32_t*>(launch.scratch), launch.output<int32_t>(1), count, 0, 32,
              workspace == nullptr ? nullptr : CudaStream::of(launch).get()),
          "cub::DeviceRadixSort");
    return bytes;
  };
  const std::size_t number_bytes = round_up(count * sizeof(int32_t), 256);
  const std::size_t workspace_bytes = sort(nullptr, 0, {});
  const auto run = [=](const Launch& launch) {
    enqueue(launch, Grid::over(count), number, count, static_cast<int32_t*>(launch.scratch));
    sort(static_cast<std::byte*>(launch.scratch) + number_bytes, workspace_bytes, launch);
  };
  return {run, number_bytes + workspace_bytes};
}

const KernelDefs kernels{{&sort_indices_op, own<sort_indices_kernel>}};

}  // namespace
}  // namespace convolt::cuda
