// Copies: into another type or layout, between ranges of channels, and into another frame.

#include <array>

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

/// Ranges of channels that lie side by side in the result. Sizes count words.
template <class Word, int Count>
struct Ranges {
  const Word* starts[Count];  ///< Less the columns of the ranges before.
  int rows[Count];
  int first_columns[Count];
};

template <class Word, int Count>
__global__ void copy_columns(int64_t count, Divisor columns, Ranges<Word, Count> from, Word* y,
                             int y_row) {
  constexpr int depth = copy_depth<Word>;
  await_inputs();
  Word words[depth];
  int64_t targets[depth];
  each<depth>([&](int d) {
    int64_t row = min((int64_t{blockIdx.x} * depth + d) * block_threads + threadIdx.x, count - 1);
    const int column = columns.peel(row);
    const Word* x = nullptr;
    int x_row = 0;
    each<Count>([&](int i) {
      if (i > 0 && column < from.first_columns[i]) return;
      x = from.starts[i];
      x_row = from.rows[i];
    });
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

/// A range of the channels of an input, which is channels last.
struct Channels {
  int slot;
  int64_t first;
  int64_t count;
};

/// Puts the ranges side by side into the output's channels, from `first` on. Each of several
/// kernels would write only a part of the sectors at its borders, which halves the speed.
template <int Count>
Kernel copy_channels(const Problem& problem, const Channels* ranges, int64_t first) {
  const TensorType& y = problem.output();
  std::array<Channels, Count> from;
  std::array<int64_t, Count> totals;
  int64_t channels = 0;
  int64_t all = y.shape[1] | first;
  for (int i = 0; i < Count; ++i) {
    from[i] = ranges[i];
    totals[i] = problem.input(from[i].slot).shape[1];
    channels += from[i].count;
    all |= from[i].first | from[i].count | totals[i];
  }
  const auto copy = [&]<class Unit>(Unit) {
    const auto n = static_cast<int64_t>(sizeof(Unit) / size_of(y.dtype));
    const int64_t count = y.extents().rows() * channels / n;
    const auto y_row = static_cast<int>(y.shape[1] / n);
    return Kernel{[=](const Launch& launch) {
      Ranges<Unit, Count> words;
      for (int i = 0, column = 0; i < Count; column += from[i++].count / n) {
        words.starts[i] = launch.input<Unit>(from[i].slot) + from[i].first / n - column;
        words.rows[i] = static_cast<int>(totals[i] / n);
        words.first_columns[i] = column;
      }
      enqueue(launch, Grid::over(ceil_div(count, copy_depth<Unit>)), copy_columns<Unit, Count>,
              count, Divisor(channels / n), words, launch.output<Unit>() + first / n, y_row);
    }};
  };
  const int64_t run_bytes = all * size_of(y.dtype);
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
  std::vector<Channels> parts;
  for (const TensorType& part : problem.inputs)
    parts.push_back({static_cast<int>(parts.size()), 0, part.shape[1]});
  std::vector<Stage> stages;
  for (int64_t i = 0, first = 0; i < std::ssize(parts);) {
    const int64_t count = std::min<int64_t>(std::ssize(parts) - i, 4);
    constexpr std::array copies{copy_channels<1>, copy_channels<2>, copy_channels<3>,
                                copy_channels<4>};
    stages.push_back({copies[count - 1](problem, &parts[i], first)});
    for (const int64_t end = i + count; i < end; ++i) first += parts[i].count;
  }
  return chained(stages);
}

static Kernel slice_kernel(const Problem& problem, const Gpu&) {
  const Channels range{0, problem.attrs.get<SliceSettings>().first, problem.output().shape[1]};
  return copy_channels<1>(problem, &range, 0);
}

const KernelDefs kernels{{&concat_op, own<concat_kernel>},
                         {&convert_op, own<convert_kernel>},
                         {&slice_op, own<slice_kernel>}};

}  // namespace convolt::cuda
