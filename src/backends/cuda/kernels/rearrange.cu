// Copies: into another type or layout, between ranges of channels, and into another frame.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/pack.cuh"
#include "backends/cuda/kernels/window.cuh"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {
namespace {

constexpr int tile = 32;

template <class From, class To>
__global__ void cast(int64_t count, const From* x, To* y) {
  await_inputs();
  const int64_t index = thread_index();
  if (index < count) y[index] = static_cast<Real<From>>(x[index]);
}

/// Transposes each example, a matrix of rows × columns. A tile passes through shared memory, so
/// that both its reads and its writes are neighbours.
template <class From, class To>
__global__ void transpose(int rows, int columns, Divisor row_tiles, Divisor column_tiles,
                          const From* x, To* y) {
  __shared__ Real<From> values[tile][tile + 1];
  await_inputs();
  unsigned example = blockIdx.x;
  const int left = column_tiles.peel(example) * tile;
  const int top = row_tiles.peel(example) * tile;
  const int64_t start = int64_t{example} * rows * columns;
  const int across = threadIdx.x;
#pragma unroll
  for (int i = 0; i < tile; i += block_threads / tile) {
    const int down = i + threadIdx.y;
    if (top + down < rows && left + across < columns) {
      values[down][across] = x[start + int64_t{top + down} * columns + left + across];
    }
  }
  __syncthreads();
#pragma unroll
  for (int i = 0; i < tile; i += block_threads / tile) {
    const int down = i + threadIdx.y;
    if (left + down < columns && top + across < rows) {
      y[start + int64_t{left + down} * rows + top + across] = values[across][down];
    }
  }
}

template <class Word>
__global__ void copy_columns(int64_t count, Divisor columns, const Word* x, int64_t x_row, Word* y,
                             int64_t y_row) {
  await_inputs();
  int64_t row = thread_index();
  if (row >= count) return;
  const int column = columns.peel(row);
  y[row * y_row + column] = x[row * x_row + column];
}

/// `g` is a window of one tap, whose padding is the shift.
template <class Word>
__global__ void reframe(Geometry g, int64_t count, const Word* x, Word* y) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  const Place o = g.outputs.at(index);
  const int z = g.depth.source(o.z, 0);
  const int row = g.height.source(o.y, 0);
  const int column = g.width.source(o.x, 0);
  const bool inside = g.depth.holds(z) && g.height.holds(row) && g.width.holds(column);
  y[index] = inside ? x[g.inputs.index(o.n, z, row, column, o.column)] : Word{};
}

/// A range of channels in a channels-last tensor.
struct Channels {
  int64_t total;
  int64_t first;
};

/// Copies all the channels of `part`'s type, from input `slot` to the output.
Kernel copy_channels(const TensorType& part, int slot, Channels from, Channels to) {
  const Extents e = part.extents();
  const int64_t common_run = e.channels | from.total | from.first | to.total | to.first;
  return with_packs(part.dtype, common_run, [&]<class T, int N>() {
    using Unit = Word<sizeof(T) * N>;
    const int64_t count = e.size() / N;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), copy_columns<Unit>, count, Divisor(e.channels / N),
              launch.input<Unit>(slot) + from.first / N, from.total / N,
              launch.output<Unit>() + to.first / N, to.total / N);
    }};
  });
}

template <class From, class To>
Kernel convert(const TensorType& from, const TensorType& to) {
  const Extents e = from.extents();
  if (from.lies_as(to.layout)) {
    return {[e](const Launch& launch) {
      enqueue(launch, Grid::over(e.size()), cast<From, To>, e.size(), launch.input<From>(),
              launch.output<To>());
    }};
  }
  const auto rows = static_cast<int>(e.channels_last ? e.positions : e.channels);
  const auto columns = static_cast<int>(e.channels_last ? e.channels : e.positions);
  const Divisor row_tiles(ceil_div(rows, tile));
  const Divisor column_tiles(ceil_div(columns, tile));
  const Grid grid{static_cast<unsigned>(e.batch * row_tiles.value() * column_tiles.value()),
                  dim3(tile, block_threads / tile)};
  return {[=](const Launch& launch) {
    enqueue(launch, grid, transpose<From, To>, rows, columns, row_tiles, column_tiles,
            launch.input<From>(), launch.output<To>());
  }};
}

}  // namespace

static Kernel convert_kernel(const Problem& problem, const Gpu&) {
  if (problem.input().dtype == DType::f64 && problem.output().dtype == DType::f64) {
    return convert<double, double>(problem.input(), problem.output());
  }
  if (problem.input().dtype == DType::i32 && problem.output().dtype == DType::f32) {
    return convert<int32_t, float>(problem.input(), problem.output());
  }
  return with_type(problem.input().dtype, [&]<class From>() {
    return with_type(problem.output().dtype, [&]<class To>() {
      return convert<From, To>(problem.input(), problem.output());
    });
  });
}

Kernel reframe_kernel(const TensorType& from, const TensorType& to, const Ints& shift) {
  Window window;
  WindowAxis* axes[] = {&window.width, &window.height, &window.depth};
  for (int i = 0; i < std::ssize(shift); ++i) {
    *axes[i] = {
        .in = from.shape.rbegin()[i], .out = to.shape.rbegin()[i], .before = shift.rbegin()[i]};
  }
  return with_packs(from.dtype, from.shape[1], [&]<class T, int N>() {
    using Unit = Word<sizeof(T) * N>;
    const Geometry g(window, from.shape[1] / N, from.shape[1] / N);
    const int64_t count = to.size() / N;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), reframe<Unit>, g, count, launch.input<Unit>(),
              launch.output<Unit>());
    }};
  });
}

static Kernel concat_kernel(const Problem& problem, const Gpu&) {
  Kernel all;
  Channels to{problem.output().shape[1], 0};
  for (int slot = 0; slot < std::ssize(problem.inputs); ++slot) {
    const TensorType& part = problem.input(slot);
    const Kernel next = copy_channels(part, slot, {part.shape[1], 0}, to);
    all = slot == 0 ? next : in_turn(all, next);
    to.first += part.shape[1];
  }
  return all;
}

static Kernel slice_kernel(const Problem& problem, const Gpu&) {
  const TensorType& part = problem.output();
  return copy_channels(part, 0,
                       {problem.input().shape[1], problem.attrs.get<SliceSettings>().first},
                       {part.shape[1], 0});
}

const KernelDefs kernels{{&concat_op, own<concat_kernel>},
                         {&convert_op, own<convert_kernel>},
                         {&slice_op, own<slice_kernel>}};

}  // namespace convolt::cuda
