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

/// The axes of the walk in steps of `width` elements, if it stays on whole runs of so many.
std::optional<Axes> in_packs(const Walk& walk, int64_t width) {
  Axes axes;
  for (int axis = walk.rank - 1; axis >= 0; --axis) {
    const auto [source, target] = walk.steps[axis];
    if (axis == walk.rank - 1) {
      if (source != 1 || target != 1 || walk.sizes[axis] % width != 0) return {};
      axes.add(walk.sizes[axis] / width, {1, 1});
    } else {
      if (source % width != 0 || target % width != 0) return {};
      axes.add(walk.sizes[axis], {source / width, target / width});
    }
  }
  return axes;
}

/// `otherwise` serves where the walk or the addresses rule out units of `Bytes`.
template <int Bytes>
Kernel in_units(const Walk& walk, DType dtype, const Kernel& otherwise) {
  using Unit = Word<Bytes>;
  const std::optional<Axes> axes = in_packs(walk, Bytes / static_cast<int64_t>(size_of(dtype)));
  // A tile puts short runs together, so that they fill whole sectors on both sides.
  const int64_t run_bytes = walk.sizes[walk.rank - 1] * static_cast<int64_t>(size_of(dtype));
  if (!axes || (run_bytes < 128 && run_bytes % 32 != 0)) return otherwise;
  return {[=, axes = *axes](const Launch& launch) {
    // The problem doesn't say where in its tensor a view starts.
    const auto bits = reinterpret_cast<std::uintptr_t>(launch.input()) |
                      reinterpret_cast<std::uintptr_t>(launch.output());
    if (bits % Bytes != 0) return otherwise.enqueue(launch);
    enqueue(launch, Grid::over(ceil_div(axes.size, full_width<Unit>)), copy_strided<Unit>, axes,
            launch.input<Unit>(), launch.output<Unit>());
  }};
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

Kernel copy_kernel(const Problem& problem, const Gpu& gpu) {
  const TensorType& x = problem.input();
  return strided_copy_kernel(x.dtype, x.shape, strides_of(x), strides_of(problem.output()), gpu);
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

Kernel strided_copy_kernel(DType dtype, const Shape& shape, const Ints& source, const Ints& target,
                           const Gpu& gpu) {
  const Walk walk = Walk::of(shape, source, target);
  return in_units<16>(walk, dtype,
                      in_units<8>(walk, dtype, tiled_copy_kernel(walk, dtype, dtype, gpu)));
}

}  // namespace convolt::cuda
