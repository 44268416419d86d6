#pragma once

#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/tensor_core.cuh"

namespace convolt::cuda {

/// A piece of a row-major matrix in shared memory, in panels of up to eight chunks across. A row's
/// chunks are shuffled, so that the same chunk of eight neighbouring rows lies in different banks.
/// This is also the layout that Hopper's products read, if it starts at a multiple of 1024 bytes.
template <int Rows, int Chunks>
struct Tile {
  static_assert(Chunks == 4 || Chunks % 8 == 0);
  static constexpr int panel_chunks = Chunks == 4 ? 4 : 8;
  static constexpr int panel_size = Rows * panel_chunks;
  static constexpr int panels = Chunks / panel_chunks;
  static constexpr int size = Rows * Chunks;

  __device__ static int at(int row, int chunk) {
    const int shuffled = chunk % panel_chunks ^ (Chunks == 4 ? row >> 1 & 3 : row & 7);
    return chunk / panel_chunks * panel_size + row * panel_chunks + shuffled;
  }

  /// How far apart the same chunks lie in two rows, if `rows` is a multiple of 8.
  __device__ static int down(int rows) { return rows * panel_chunks; }

  /// The one chunk of each row of a panel that this thread looks after.
  __device__ static int own_chunk(int panel) {
    return panel * panel_chunks + threadIdx.x % panel_chunks;
  }

  /// Calls `visit(place, row, panel)` for this thread's share of the chunks.
  template <int Threads, class Visitor>
  __device__ static void share_out(const Visitor& visit) {
    constexpr int step = Threads / panel_chunks;
    static_assert(Rows % step == 0 && step % 8 == 0);
    const int row = threadIdx.x / panel_chunks;
    each<Rows / step>([&](int i) {
      each<panels>([&](int panel) {
        visit(at(row, own_chunk(0)) + down(i * step) + panel * panel_size, row + i * step, panel);
      });
    });
  }
};

/// Takes `steps` steps through `Stages` buffers, with the copies for the next ones under way.
///
/// - `fetch(step, stage)` starts a step's copies.
/// - `fetch_rest()` may start other ones, behind those of the first steps.
/// - `arrived(step, stage)` runs when this thread's own copies have arrived.
/// - `use(stage, fetch_next)` runs when all have, and calls `fetch_next()` where that suits it.
template <int Stages, class Fetch, class FetchRest, class Arrived, class Use>
__device__ void pipeline(int steps, const Fetch& fetch, const FetchRest& fetch_rest,
                         const Arrived& arrived, const Use& use) {
#pragma unroll 1
  for (int step = 0; step < Stages - 1; ++step) {
    if (step < steps) fetch(step, step);
    if (step == Stages - 2) fetch_rest();
    close_group();
  }
  int free = Stages - 1;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    const int stage = free + 1 == Stages ? 0 : free + 1;
    await_groups<Stages - 2>();
    arrived(step, stage);
    __syncthreads();
    use(stage, [&] {
      if (step + Stages - 1 < steps) fetch(step + Stages - 1, free);
      close_group();
    });
    free = stage;
  }
  finish_copies();
}

/// Two 16-bit values, which one instruction can subtract or compare.
template <class T>
using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

template <class T>
__device__ Pack<Pair<T>, 4> pairs_of(const Packed<T, 8>& values) {
  return Packed<Pair<T>, 4>{values.words[0]}.unpacked();
}

/// The limits are exact in 16 bits, so clamping may come after rounding, and take pairs.
template <class T>
__device__ Packed<T, 8> clamped(const Clamp& clamp, const Packed<T, 8>& values) {
  const Pair<T> low{T(clamp.low), T(clamp.low)}, high{T(clamp.high), T(clamp.high)};
  auto pairs = pairs_of(values);
  each<4>([&](int i) { pairs[i] = __hmin2_nan(__hmax2_nan(pairs[i], low), high); });
  return {packed(pairs).words[0]};
}

/// The tensor cores give a thread two neighbouring columns of every eight. If the weight's rows are
/// taken in this order, those of 32 columns are eight neighbouring channels: one 16-byte store.
__device__ inline int channel_of(int column) {
  return (column & ~30) | (column & 6) << 2 | (column & 24) >> 2;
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

/// "warps 128x64x32": who multiplies, the tile's two sides, and a step's depth.
inline std::string tiling_name(bool by_warpgroup, int rows, int columns, int depth) {
  return (by_warpgroup ? "warpgroups " : "warps ") + std::to_string(rows) + "x" +
         std::to_string(columns) + "x" + std::to_string(depth);
}

/// Returns `make.operator()<T>()` for the device type of f16 or bf16.
template <class Maker>
auto with_16_bits(DType dtype, const Maker& make) {
  if (dtype == DType::f16) return make.template operator()<__half>();
  if (dtype != DType::bf16) throw Error(ErrorCode::internal, "a kernel got a type that it lacks");
  return make.template operator()<__nv_bfloat16>();
}

}  // namespace convolt::cuda
