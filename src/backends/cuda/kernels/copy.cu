// Copies between any strides, and into other sizes.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/pad_or_crop.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/strided.hpp"

namespace convolt::cuda {
namespace {

/// Some axes of a `Walk`, the innermost first, with quick divisions.
struct Axes {
  int rank = 0;
  int64_t size = 1;
  Divisor sizes[Walk::max_axes];
  WalkOffsets steps[Walk::max_axes];

  /// Outside of the others. Only the outermost may have 2^31 elements or more.
  void add(int64_t count, WalkOffsets step) {
    size *= count;
    sizes[rank] = std::min<int64_t>(count, INT32_MAX);
    steps[rank++] = step;
  }

  __device__ WalkOffsets at(int64_t index) const {
    WalkOffsets offsets;
    each<Walk::max_axes>([&](int axis) {
      if (axis >= rank) return;
      const int64_t place = axis + 1 == rank ? index : sizes[axis].peel(index);
      offsets.source += place * steps[axis].source;
      offsets.target += place * steps[axis].target;
    });
    return offsets;
  }
};

/// A thread takes as many units as make 16 bytes.
template <class Unit>
__global__ void copy_strided(Axes axes, const Unit* source, Unit* target) {
  constexpr int depth = full_width<Unit>;
  await_inputs();
  const int64_t first = int64_t{blockIdx.x} * (depth * block_threads) + threadIdx.x;
  Unit values[depth];
  int64_t places[depth];
  each<depth>([&](int i) {
    const WalkOffsets at = axes.at(min(first + i * block_threads, axes.size - 1));
    values[i] = source[at.source];
    places[i] = at.target;
  });
  each<depth>([&](int i) {
    if (first + i * block_threads < axes.size) target[places[i]] = values[i];
  });
}

constexpr int tile = 64;

/// The axis along which the source is read, and the one along which the target is written.
struct Plane {
  int64_t reads, writes;
  int64_t read_step, write_step;  ///< Of each on the other side.
  Divisor read_tiles, write_tiles;
};

/// A tile passes through shared memory, so that both its reads and its writes are neighbours.
template <class Unit>
__global__ void __launch_bounds__(block_threads)
    copy_tiles(Plane plane, Axes others, const Unit* source, Unit* target) {
  constexpr int lines = block_threads / tile;
  __shared__ Unit values[tile][tile + (sizeof(Unit) == 2 ? 2 : 1)];
  await_inputs();
  unsigned block = blockIdx.x;
  const int64_t first_read = int64_t{plane.read_tiles.peel(block)} * tile;
  const int64_t first_write = int64_t{plane.write_tiles.peel(block)} * tile;
  const int reads = static_cast<int>(min(plane.reads - first_read, int64_t{tile}));
  const int writes = static_cast<int>(min(plane.writes - first_write, int64_t{tile}));
  const WalkOffsets at = others.at(block);
  const int lane = threadIdx.x % tile;
  const int line = threadIdx.x / tile;
  source += at.source + first_read + lane + (first_write + line) * plane.write_step;
  target += at.target + first_write + lane + (first_read + line) * plane.read_step;
  Unit fetched[tile / lines] = {};
  each<tile / lines>([&](int i) {
    if (lane < reads && line + i * lines < writes)
      fetched[i] = source[i * lines * plane.write_step];
  });
  each<tile / lines>([&](int i) { values[line + i * lines][lane] = fetched[i]; });
  __syncthreads();
  each<tile / lines>([&](int i) {
    if (lane < writes && line + i * lines < reads)
      target[i * lines * plane.read_step] = values[lane][line + i * lines];
  });
}

/// The axes of the walk in steps of `width` elements, if it stays on whole runs of so many.
std::optional<Axes> in_packs(const Walk& walk, int64_t width) {
  Axes axes;
  for (int axis = walk.rank - 1; axis >= 0; --axis) {
    const auto [source, target] = walk.steps[axis];
    if (axis == walk.rank - 1 && width > 1) {
      if (source != 1 || target != 1 || walk.sizes[axis] % width != 0) return {};
      axes.add(walk.sizes[axis] / width, {1, 1});
    } else {
      if (source % width != 0 || target % width != 0) return {};
      axes.add(walk.sizes[axis], {source / width, target / width});
    }
  }
  return axes;
}

/// Empty unless the source's neighbours lie along another axis than the target's, and both are long
/// enough to fill a good part of a tile.
template <class Unit>
std::optional<Kernel> transposing_kernel(const Walk& walk) {
  const int last = walk.rank - 1;
  const auto* read = std::find_if(walk.steps, walk.steps + last,
                                  [](WalkOffsets step) { return step.source == 1; });
  const auto axis = static_cast<int>(read - walk.steps);
  if (axis == last || walk.steps[last].target != 1 ||
      std::min<int64_t>(walk.sizes[axis], tile) * std::min<int64_t>(walk.sizes[last], tile) <
          tile * tile / 4)
    return {};
  const Plane plane{walk.sizes[axis],
                    walk.sizes[last],
                    read->target,
                    walk.steps[last].source,
                    ceil_div(walk.sizes[axis], tile),
                    ceil_div(walk.sizes[last], tile)};
  Axes others;
  for (int other = last - 1; other >= 0; --other) {
    if (other != axis) others.add(walk.sizes[other], walk.steps[other]);
  }
  const Grid grid{
      static_cast<unsigned>(others.size * plane.read_tiles.value() * plane.write_tiles.value())};
  return Kernel{[=](const Launch& launch) {
    enqueue(launch, grid, copy_tiles<Unit>, plane, others, launch.input<Unit>(),
            launch.output<Unit>());
  }};
}

/// Tries units of `Bytes`, and then smaller ones down to an element.
template <int Bytes, int ElementBytes>
void enqueue_copy(const Launch& launch, const Walk& walk) {
  // The problem doesn't say where in its tensor a view starts.
  const auto bits = reinterpret_cast<std::uintptr_t>(launch.input()) |
                    reinterpret_cast<std::uintptr_t>(launch.output());
  if (const auto axes = in_packs(walk, Bytes / ElementBytes); axes && bits % Bytes == 0) {
    using Unit = Word<Bytes>;
    return enqueue(launch, Grid::over(ceil_div(axes->size, full_width<Unit>)), copy_strided<Unit>,
                   *axes, launch.input<Unit>(), launch.output<Unit>());
  }
  if constexpr (Bytes > ElementBytes) enqueue_copy<Bytes / 2, ElementBytes>(launch, walk);
}

/// Both tensors are matrices of pixels × channels, as only their first two axes differ. A thread
/// writes 16 bytes, or what is left.
template <class Unit>
__global__ void pad_or_crop(int64_t old_rows, int old_columns, Divisor columns, int64_t size,
                            const Unit* x, Unit* y) {
  constexpr int N = full_width<Unit>;
  await_inputs();
  const int64_t first = thread_index() * N;
  if (first >= size) return;
  int64_t row = first;
  int column = columns.peel(row);
  x += row * old_columns;
  int rows_left = static_cast<int>(min(old_rows - row, int64_t{N}));
  Pack<Unit, N> values;
  each<N>([&](int i) {
    values[i] = rows_left > 0 && column < old_columns ? x[column] : Unit{};
    const bool ends_row = ++column == columns.value();
    column = ends_row ? 0 : column;
    x += ends_row ? old_columns : 0;
    rows_left -= ends_row ? 1 : 0;
  });
  if (first + N <= size) return store(y, thread_index(), packed(values));
  each<N>([&](int i) {
    if (first + i < size) y[first + i] = values[i];
  });
}

Kernel pad_or_crop_kernel(const Problem& problem, const Gpu&) {
  const auto columns_of = [](const TensorType& type) {
    return type.rank() > 1 ? type.shape[1] : 1;
  };
  const auto old_columns = static_cast<int>(columns_of(problem.input()));
  const int64_t old_rows = problem.input().size() / old_columns;
  const Divisor columns(columns_of(problem.output()));
  const int64_t size = problem.output().size();
  return with_packs(problem.output().dtype, 1, [&]<class T, int>() {
    using Unit = Word<sizeof(T)>;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(ceil_div(size, full_width<Unit>)), pad_or_crop<Unit>, old_rows,
              old_columns, columns, size, launch.input<Unit>(), launch.output<Unit>());
    }};
  });
}

Kernel copy_kernel(const Problem& problem, const Gpu&) {
  const TensorType& x = problem.input();
  return strided_copy_kernel(x.dtype, x.shape, strides_of(x), strides_of(problem.output()));
}

Kernel zeros_kernel(const Problem& problem, const Gpu&) {
  return {[bytes = problem.output().bytes()](const Launch& launch) {
    launch.stream->zero(launch.output(), bytes);
  }};
}

const KernelDefs kernels{{&copy_op, own<copy_kernel>, Layouts::any},
                         {&pad_or_crop_op, own<pad_or_crop_kernel>},
                         {&zeros_op, own<zeros_kernel>}};

}  // namespace

Kernel strided_copy_kernel(DType dtype, const Shape& shape, const Ints& source,
                           const Ints& target) {
  const Walk walk = Walk::of(shape, source, target);
  return with_packs(dtype, 1, [&]<class T, int>() {
    return transposing_kernel<Word<sizeof(T)>>(walk).value_or(
        Kernel{[=](const Launch& launch) { enqueue_copy<16, sizeof(T)>(launch, walk); }});
  });
}

}  // namespace convolt::cuda
