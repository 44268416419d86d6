#pragma once

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/tensor_core.cuh"

// Hopper's products, which four neighbouring warps start together and which read both factors from
// shared memory. Each warp gets 16 rows of the result, laid out as by `multiply_add`. Only code for
// the target sm_90a has them.

namespace convolt::cuda {
namespace {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define CONVOLT_WARPGROUP_ASM(...) asm volatile(__VA_ARGS__)
constexpr int warpgroup_threads_or_1 = 4 * warp_threads;
#else
#define CONVOLT_WARPGROUP_ASM(...) __trap()
constexpr int warpgroup_threads_or_1 = 1;
#endif

/// Never launched. Its limit tells the host which target's code the GPU has loaded.
__global__ void __launch_bounds__(warpgroup_threads_or_1) warpgroup_probe() {}

bool has_warpgroups(const Gpu& gpu) {
  cudaFuncAttributes loaded{};
  check(cudaFuncGetAttributes(&loaded, warpgroup_probe), "cudaFuncGetAttributes");
  return gpu.capability == 90 && loaded.maxThreadsPerBlock > 1;
}

}  // namespace

/// Describes the part of a `Tile` from `start` on, whose row has to be a multiple of 8.
template <class Tile>
__device__ uint64_t describe(SharedAddress start) {
  constexpr uint64_t next_panel = Tile::panel_size;
  constexpr uint64_t next_eight_rows = 8 * Tile::panel_chunks;
  constexpr uint64_t shuffling = Tile::panel_chunks == 8 ? 1 : 2;
  return (start.bytes >> 4 & 0x3FFF) | next_panel << 16 | next_eight_rows << 32 | shuffling << 62;
}

/// Before the barrier: lets the products see what this thread has put into shared memory.
__device__ inline void publish_to_warpgroups() {
  CONVOLT_WARPGROUP_ASM("fence.proxy.async.shared::cta;" ::: "memory");
}

/// A barrier for one of a block's warpgroups.
__device__ inline void sync_warpgroup(int warpgroup) {
  asm volatile("bar.sync %0, 128;" ::"r"(warpgroup + 1) : "memory");
}

__device__ inline void begin_products() {
  CONVOLT_WARPGROUP_ASM("wgmma.fence.sync.aligned;" ::: "memory");
}

/// Runs `meanwhile`, and then waits for the products that have been started.
template <class Meanwhile>
__device__ void finish_products(const Meanwhile& meanwhile) {
  CONVOLT_WARPGROUP_ASM("wgmma.commit_group.sync.aligned;" ::: "memory");
  meanwhile();
  CONVOLT_WARPGROUP_ASM("wgmma.wait_group.sync.aligned 0;" ::: "memory");
}

/// Keeps the compiler from moving a use of these sums across this point.
template <int N>
__device__ void pin(float (&sums)[N][4]) {
  each<4 * N>([&](int i) { asm volatile("" : "+f"(sums[i / 4][i % 4])::"memory"); });
}

#define CONVOLT_SUMS_4(i) "+f"(c[i][0]), "+f"(c[i][1]), "+f"(c[i][2]), "+f"(c[i][3])
#define CONVOLT_SUMS_16(i) \
  CONVOLT_SUMS_4(i), CONVOLT_SUMS_4(i + 1), CONVOLT_SUMS_4(i + 2), CONVOLT_SUMS_4(i + 3)
#define CONVOLT_PRODUCT_8(type)                                                    \
  CONVOLT_WARPGROUP_ASM("wgmma.mma_async.sync.aligned.m64n8k16.f32." type "." type \
                        " {%0, %1, %2, %3}, %4, %5, 1, 1, 1, %6, %6;"              \
                        : CONVOLT_SUMS_4(0)                                        \
                        : "l"(a), "l"(b), "n"(int{Transposed}))
#define CONVOLT_PRODUCT_128(type)                                                         \
  CONVOLT_WARPGROUP_ASM(                                                                  \
      "wgmma.mma_async.sync.aligned.m64n128k16.f32." type "." type                        \
      " {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, "          \
      "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, "  \
      "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, "  \
      "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63}, " \
      "%64, %65, 1, 1, 1, %66, %66;"                                                      \
      : CONVOLT_SUMS_16(0), CONVOLT_SUMS_16(4), CONVOLT_SUMS_16(8), CONVOLT_SUMS_16(12)   \
      : "l"(a), "l"(b), "n"(int{Transposed}))

/// Starts c (64 × `Columns`) += a (64 × 16) · b (`Columns` × 16)ᵀ, or with `Transposed`,
/// c += a (16 × 64)ᵀ · b (16 × `Columns`).
template <class T, int Columns, bool Transposed>
__device__ void start_product([[maybe_unused]] float (*c)[4], [[maybe_unused]] uint64_t a,
                              [[maybe_unused]] uint64_t b) {
  static_assert(Columns == 8 || Columns == 128);
  constexpr bool half = std::is_same_v<T, __half>;
  if constexpr (Columns == 8 && half) CONVOLT_PRODUCT_8("f16");
  if constexpr (Columns == 8 && !half) CONVOLT_PRODUCT_8("bf16");
  if constexpr (Columns == 128 && half) CONVOLT_PRODUCT_128("f16");
  if constexpr (Columns == 128 && !half) CONVOLT_PRODUCT_128("bf16");
}

#undef CONVOLT_PRODUCT_128
#undef CONVOLT_PRODUCT_8
#undef CONVOLT_SUMS_16
#undef CONVOLT_SUMS_4
#undef CONVOLT_WARPGROUP_ASM

}  // namespace convolt::cuda
