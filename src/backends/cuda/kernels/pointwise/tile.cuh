#pragma once

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/narrow/tensor_core.cuh"

namespace convolt::cuda {

/// A piece of a row-major matrix in shared memory. Each row's chunks are shuffled, so that the same
/// chunk of eight neighbouring rows lies in different banks.
template <int Rows, int Chunks>
struct Tile {
  static_assert(Chunks == 4 || Chunks % 8 == 0);
  static constexpr int size = Rows * Chunks;

  __device__ static int at(int row, int chunk) {
    return row * Chunks + (chunk ^ (Chunks == 4 ? row >> 1 & 3 : row & 7));
  }

  /// Calls `visit(place, row, chunk)` for this thread's share of the chunks.
  template <int Threads, class Visitor>
  __device__ static void share_out(const Visitor& visit) {
    constexpr int across = Chunks == 4 ? 4 : 8;
    constexpr int down = Threads / across;
    static_assert(Rows % down == 0 && down % 8 == 0);
    const int row = threadIdx.x / across;
    const int chunk = threadIdx.x % across;
    each<Rows / down>([&](int i) {
      each<Chunks / across>([&](int j) {
        visit(at(row, chunk) + i * down * Chunks + j * across, row + i * down, chunk + j * across);
      });
    });
  }
};

/// Calls `use(stage)` for each of `steps` steps, once the copies that `fetch(step, stage)` started
/// have arrived. Those of the next `Stages` - 1 steps are under way meanwhile. `fetch_rest()` may
/// start more copies, behind those of the first steps. All have arrived when this returns.
template <int Stages, class Fetch, class FetchRest, class Use>
__device__ void pipeline([[maybe_unused]] int steps, [[maybe_unused]] const Fetch& fetch,
                         [[maybe_unused]] const FetchRest& fetch_rest,
                         [[maybe_unused]] const Use& use) {
#if __CUDA_ARCH__ >= 800
  const auto close_group = [] { asm volatile("cp.async.commit_group;" ::: "memory"); };
#pragma unroll 1
  for (int step = 0; step < Stages - 1; ++step) {
    if (step < steps) fetch(step, step);
    if (step == Stages - 2) fetch_rest();
    close_group();
  }
  int free = Stages - 1;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(Stages - 2) : "memory");
    __syncthreads();
    if (step + Stages - 1 < steps) fetch(step + Stages - 1, free);
    close_group();
    free = free + 1 == Stages ? 0 : free + 1;
    use(free);
  }
  finish_copies();
#endif
}

/// Lets `kernel` ask for all of a block's shared memory. False if `bytes` are more than that.
template <class... Parameters>
bool allow_shared_bytes(const Gpu& gpu, void (*kernel)(Parameters...), std::size_t bytes) {
  if (bytes > gpu.shared_bytes) return false;
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                             static_cast<int>(gpu.shared_bytes)),
        "cudaFuncSetAttribute");
  return true;
}

/// Returns `make.operator()<T>()` for the device type of f16 or bf16.
template <class Maker>
auto with_16_bits(DType dtype, const Maker& make) {
  if (dtype == DType::f16) return make.template operator()<__half>();
  if (dtype != DType::bf16) throw Error(ErrorCode::internal, "a kernel got a type that it lacks");
  return make.template operator()<__nv_bfloat16>();
}

}  // namespace convolt::cuda
