#pragma once

#include "backends/cuda/kernels/pack.cuh"

// The warp-wide instructions of Ampere and later. A fragment is an 8 × 8 matrix of 16-bit values,
// of which lane l holds row l / 4, columns 2 (l % 4) and the next.

namespace convolt::cuda {

/// 16 bytes: eight values, and one row of a fragment.
using Chunk = uint4;

/// A chunk's place in shared memory, in the 32 bits that these instructions take.
struct SharedAddress {
  uint32_t bytes;

  __device__ static SharedAddress of(const Chunk* chunk) {
    return {static_cast<uint32_t>(__cvta_generic_to_shared(chunk))};
  }

  __device__ SharedAddress operator+(int chunks) const { return {bytes + 16 * chunks}; }
};

/// Loads four fragments. Lanes 8 i to 8 i + 7 give the rows of fragment i.
template <bool Transposed = false>
__device__ inline uint4 load_fragments(SharedAddress row) {
  uint4 f;
  if constexpr (Transposed) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.x), "=r"(f.y), "=r"(f.z), "=r"(f.w)
                 : "r"(row.bytes));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.x), "=r"(f.y), "=r"(f.z), "=r"(f.w)
                 : "r"(row.bytes));
  }
  return f;
}

/// A fragment's transpose.
__device__ inline uint32_t transposed(uint32_t fragment) {
  asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(fragment));
  return fragment;
}

/// c (16 × 8) += a (16 × 16) · b (16 × 8). The fragments of a are its quarters by columns, and
/// those of b its two halves, transposed. c[0] and c[1] lie in the upper half, the others below.
template <class T>
__device__ inline void multiply_add([[maybe_unused]] float (&c)[4], [[maybe_unused]] const uint4& a,
                                    [[maybe_unused]] uint32_t b0, [[maybe_unused]] uint32_t b1) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, __half>) {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
  } else {
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
  }
#endif
}

/// Starts a copy from global to shared memory, or of zeros unless `exists`.
__device__ inline void start_copy([[maybe_unused]] Chunk* target,
                                  [[maybe_unused]] const Chunk* source,
                                  [[maybe_unused]] bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(SharedAddress::of(target).bytes),
      "l"(source), "r"(exists ? 16 : 0));
#endif
}

/// As `start_copy`, but through the L1 cache. It is for a small matrix that every block reads,
/// which would otherwise queue them all at the few slices of the L2 cache that hold it.
__device__ inline void start_cached_copy([[maybe_unused]] Chunk* target,
                                         [[maybe_unused]] const Chunk* source,
                                         [[maybe_unused]] bool exists) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(SharedAddress::of(target).bytes),
      "l"(source), "r"(exists ? 16 : 0));
#endif
}

/// Makes a group of the copies that this thread has started since the last.
__device__ inline void close_group() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/// Waits for this thread's groups of copies, but for the last `Pending`.
template <int Pending>
__device__ void await_groups() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
#endif
}

/// Waits until the whole block's copies and stores have arrived.
__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

}  // namespace convolt::cuda
