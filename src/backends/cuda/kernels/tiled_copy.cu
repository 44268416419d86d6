// Copies whose reads and writes can't both be wide. A tile of the tensor passes through shared
// memory: it is read in the source's order and written in the target's, so that neighbouring
// threads touch neighbouring elements on both sides. It spans as many axes as it takes to get long
// runs.

#include <numeric>

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/tensor/strided.hpp"

namespace convolt::cuda {
namespace {

using Side = int64_t WalkOffsets::*;

/// The walk's axes, from the one with the shortest step on that side.
std::vector<int> axes_of(const Walk& walk, Side side) {
  std::vector<int> axes(walk.rank);
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::stable_sort(axes, {}, [&](int axis) { return std::abs(walk.steps[axis].*side); });
  return axes;
}

/// The next larger one that saves a tile. Where the axis allows it, tiles start on whole sectors.
int64_t next_extent(int64_t extent, int64_t size) {
  const int64_t next = ceil_div(size, ceil_div(size, extent) - 1);
  return next > 16 && size % 16 == 0 ? round_up(next, 16) : next;
}

/// A tile's extent along each axis. It grows on the side whose runs are the shorter.
Ints tile_extents(const Walk& walk, int64_t most) {
  struct Growth {
    int64_t run = 1;
    int axis = -1;
  };
  Ints extents(walk.rank, 1);
  int64_t size = 1;
  const auto growth_along = [&](const std::vector<int>& axes) {
    Growth growth;
    for (const int axis : axes) {
      growth.run *= extents[axis];
      if (extents[axis] == walk.sizes[axis]) continue;
      const int64_t next = next_extent(extents[axis], walk.sizes[axis]);
      const int64_t step =
          std::max(std::abs(walk.steps[axis].source), std::abs(walk.steps[axis].target));
      if (size / extents[axis] * next <= most && next * step < INT32_MAX / Walk::max_axes)
        growth.axis = axis;
      break;
    }
    return growth;
  };
  const std::vector<int> read = axes_of(walk, &WalkOffsets::source);
  const std::vector<int> written = axes_of(walk, &WalkOffsets::target);
  for (;;) {
    const Growth a = growth_along(written);
    const Growth b = growth_along(read);
    const int axis = b.axis < 0 || (a.axis >= 0 && a.run <= b.run) ? a.axis : b.axis;
    if (axis < 0) return extents;
    size /= extents[axis];
    extents[axis] = next_extent(extents[axis], walk.sizes[axis]);
    size *= extents[axis];
  }
}

/// A tile's axes in the order of one side.
struct TileOrder {
  int rank = 0;
  Divisor extents[Walk::max_axes];
  int steps[Walk::max_axes] = {};    ///< In that side's memory.
  int pitches[Walk::max_axes] = {};  ///< In shared memory.

  TileOrder(const Walk& walk, Side side, const Ints& all_extents, const Ints& all_pitches) {
    for (const int axis : axes_of(walk, side)) {
      if (all_extents[axis] == 1) continue;
      extents[rank] = all_extents[axis];
      steps[rank] = static_cast<int>(walk.steps[axis].*side);
      pitches[rank++] = static_cast<int>(all_pitches[axis]);
    }
  }
};

/// The last tile along an axis overlaps the one before it, so that all tiles have one shape.
struct Tiles {
  int rank = 0;
  int64_t count = 1;
  Divisor counts[Walk::max_axes];
  int extents[Walk::max_axes] = {};
  int64_t last_starts[Walk::max_axes] = {};
  WalkOffsets steps[Walk::max_axes];

  Tiles(const Walk& walk, const Ints& all_extents) {
    for (const int axis : axes_of(walk, &WalkOffsets::target)) {
      if (all_extents[axis] == walk.sizes[axis]) continue;
      counts[rank] = ceil_div(walk.sizes[axis], all_extents[axis]);
      count *= counts[rank].value();
      extents[rank] = static_cast<int>(all_extents[axis]);
      last_starts[rank] = walk.sizes[axis] - all_extents[axis];
      steps[rank++] = walk.steps[axis];
    }
  }

  __device__ WalkOffsets origin(int64_t tile) const {
    WalkOffsets offsets;
#pragma unroll 1
    for (int i = 0; i < rank; ++i) {
      const int64_t start = min(int64_t{counts[i].peel(tile)} * extents[i], last_starts[i]);
      offsets.source += start * steps[i].source;
      offsets.target += start * steps[i].target;
    }
    return offsets;
  }
};

struct Tiling {
  Tiles tiles;
  TileOrder read, written;
  int size;  ///< Of a tile.
};

/// Pitches follow the source, but the one along which a warp writes is odd, which spreads it over
/// the banks. That takes up to half as much room again.
Tiling tiling_for(const Walk& walk, int64_t most) {
  const Ints extents = tile_extents(walk, most);
  const int written_first = axes_of(walk, &WalkOffsets::target)[0];
  Ints pitches(walk.rank);
  int64_t pitch = 1;
  for (const int axis : axes_of(walk, &WalkOffsets::source)) {
    pitches[axis] = axis == written_first ? pitch | 1 : pitch;
    pitch = pitches[axis] * extents[axis];
  }
  return {
      {walk, extents},
      {walk, &WalkOffsets::source, extents, pitches},
      {walk, &WalkOffsets::target, extents, pitches},
      static_cast<int>(std::reduce(extents.begin(), extents.end(), int64_t{1}, std::multiplies()))};
}

/// Where a thread's elements of every tile lie on one side. Adds their places in shared memory to
/// `cells`, moved up by `shift` bits.
template <int Depth>
__device__ void locate(const TileOrder& order, int size, int (&offsets)[Depth],
                       uint32_t (&cells)[Depth], int shift) {
  int rest[Depth];
  each<Depth>(
      [&](int i) { rest[i] = min(static_cast<int>(threadIdx.x) + i * block_threads, size - 1); });
#pragma unroll 1
  for (int axis = 0; axis < order.rank; ++axis) {
    each<Depth>([&](int i) {
      const int place = order.extents[axis].peel(rest[i]);
      offsets[i] += place * order.steps[axis];
      cells[i] += place * (order.pitches[axis] << shift);
    });
  }
}

/// A block takes tile after tile, and loads the next while it writes one.
template <class From, class To, int Depth>
__global__ void __launch_bounds__(block_threads, 2)
    copy_tiles(const __grid_constant__ Tiling tiling, const From* source, To* target) {
  struct alignas(sizeof(To) < 4 ? 4 : sizeof(To)) Cell {
    To value;
  };
  __shared__ Cell shared[Depth * block_threads * 3 / 2];
  int reads[Depth] = {};
  int writes[Depth] = {};
  uint32_t cells[Depth] = {};
  locate(tiling.read, tiling.size, reads, cells, 0);
  locate(tiling.written, tiling.size, writes, cells, 16);
  const int own = tiling.size - static_cast<int>(threadIdx.x);
  WalkOffsets origin = tiling.tiles.origin(blockIdx.x);
  From values[Depth];
  const auto fetch = [&] {
    each<Depth>([&](int i) { values[i] = source[origin.source + reads[i]]; });
  };
  await_inputs();
  fetch();
  for (int64_t next = blockIdx.x + gridDim.x;; next += gridDim.x) {
    each<Depth>([&](int i) {
      if (i * block_threads >= own) return;
      if constexpr (std::is_same_v<From, To>) {
        shared[cells[i] & 0xFFFF].value = values[i];
      } else {
        shared[cells[i] & 0xFFFF].value = static_cast<float>(values[i]);
      }
    });
    __syncthreads();
    To* const corner = target + origin.target;
    const bool goes_on = next < tiling.tiles.count;
    if (goes_on) {
      origin = tiling.tiles.origin(next);
      fetch();
    }
    each<Depth>([&](int i) {
      if (i * block_threads < own) corner[writes[i]] = shared[cells[i] >> 16].value;
    });
    if (!goes_on) return;
    __syncthreads();
  }
}

template <class From, class To>
Kernel copy_kernel(const Walk& walk, const Gpu& gpu) {
  // Finding its elements is most of a thread's work in a small copy.
  const bool is_small = walk.size < 1 << 19;
  const Tiling tiling = tiling_for(walk, (is_small ? 2 : 16) * block_threads);
  const auto kernel = is_small ? copy_tiles<From, To, 2> : copy_tiles<From, To, 16>;
  const Grid grid{
      static_cast<unsigned>(std::min<int64_t>(tiling.tiles.count, resident_blocks(gpu, kernel)))};
  return {[=](const Launch& launch) {
    enqueue(launch, grid, kernel, tiling, launch.input<From>(), launch.output<To>());
  }};
}

}  // namespace

Kernel tiled_copy_kernel(const Walk& walk, DType from, DType to, const Gpu& gpu) {
  if (from == to) {
    return with_any_type(
        from, [&]<class T>() { return copy_kernel<Word<sizeof(T)>, Word<sizeof(T)>>(walk, gpu); });
  }
  if (from == DType::i32 && to == DType::f32) return copy_kernel<int32_t, float>(walk, gpu);
  return with_type(from, [&]<class From>() {
    return with_type(to, [&]<class To>() {
      if constexpr (std::is_same_v<From, To>) {
        return Kernel{};
      } else {
        return copy_kernel<From, To>(walk, gpu);
      }
    });
  });
}

}  // namespace convolt::cuda
