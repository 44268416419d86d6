// Copies: into another type or layout, between ranges of channels, and into another frame.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/pack.cuh"
#include "backends/cuda/kernels/window.cuh"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/strided.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {
namespace {

template <class From, class To>
__global__ void cast(int64_t count, const From* x, To* y) {
  await_inputs();
  const int64_t index = thread_index();
  if (index < count) y[index] = static_cast<Real<From>>(x[index]);
}

/// The words that a thread has under way, so that narrow ones keep the memory busy too.
template <class Word>
constexpr int copy_depth = std::min<int>(32 / sizeof(Word), 8);

template <class Word>
__global__ void copy_columns(int64_t count, Divisor columns, const Word* x, int64_t x_row, Word* y,
                             int64_t y_row) {
  constexpr int depth = copy_depth<Word>;
  await_inputs();
  Word words[depth];
  int64_t targets[depth];
  each<depth>([&](int d) {
    int64_t row = min((int64_t{blockIdx.x} * depth + d) * block_threads + threadIdx.x, count - 1);
    const int column = columns.peel(row);
    words[d] = x[row * x_row + column];
    targets[d] = row * y_row + column;
  });
  each<depth>([&](int d) { y[targets[d]] = words[d]; });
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
  const auto copy = [&]<class Unit>(Unit) {
    const auto n = static_cast<int64_t>(sizeof(Unit) / size_of(part.dtype));
    const int64_t count = e.size() / n;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(ceil_div(count, copy_depth<Unit>)), copy_columns<Unit>, count,
              Divisor(e.channels / n), launch.input<Unit>(slot) + from.first / n, from.total / n,
              launch.output<Unit>() + to.first / n, to.total / n);
    }};
  };
  const int64_t run_bytes =
      (e.channels | from.total | from.first | to.total | to.first) * size_of(part.dtype);
  return run_bytes % 16 == 0  ? copy(Word<16>())
         : run_bytes % 8 == 0 ? copy(Word<8>())
         : run_bytes % 4 == 0 ? copy(Word<4>())
         : run_bytes % 2 == 0 ? copy(Word<2>())
                              : copy(Word<1>());
}

template <class From, class To>
Kernel cast_kernel(int64_t size) {
  return {[size](const Launch& launch) {
    enqueue(launch, Grid::over(size), cast<From, To>, size, launch.input<From>(),
            launch.output<To>());
  }};
}

}  // namespace

static Kernel convert_kernel(const Problem& problem, const Gpu& gpu) {
  const TensorType& from = problem.input();
  const TensorType& to = problem.output();
  if (!from.lies_as(to.layout)) {
    return tiled_copy_kernel(Walk::of(from.shape, strides_of(from), strides_of(to)), from.dtype,
                             to.dtype, gpu);
  }
  if (from.dtype == DType::f64 && to.dtype == DType::f64)
    return cast_kernel<double, double>(to.size());
  if (from.dtype == DType::i32 && to.dtype == DType::f32)
    return cast_kernel<int32_t, float>(to.size());
  return with_type(from.dtype, [&]<class From>() {
    return with_type(to.dtype, [&]<class To>() { return cast_kernel<From, To>(to.size()); });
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
