// Pooling with a square window, whose loops unroll so that all loads are in flight together. A
// thread takes several outputs one below the other where it needs that many loads to keep the
// memory busy, or where their windows share rows: each row is reduced once.

#include "backends/cuda/kernels/pool/pooling.cuh"
#include "ops/nn/pool.hpp"

namespace convolt::cuda {
namespace {

template <int N, int Size, int Stride>
constexpr int strip_rows = N == 1        ? (Size == 3 && Stride == 2 ? 4 : 8)
                           : Stride == 1 ? 4
                                         : 1;

/// A thread's outputs and the inputs that they read.
template <class T, int N, int Size, int Stride>
struct Strip {
  static constexpr int rows = strip_rows<N, Size, Stride>;
  static constexpr int lines = (rows - 1) * Stride + Size;
  // With more loads, the compiler saves registers by starting some only once others have arrived.
  static_assert(lines * Size <= 32);

  Place out;
  int top, left;
  Packed<T, N> fetched[lines][Size];

  /// The padding repeats the border, which changes no maximum.
  __device__ Strip(const Strips& strips, const Axis& height, const Axis& width, const T* x)
      : out(strips.at(thread_index())) {
    out.y *= rows;
    top = height.source(out.y, 0);
    left = width.source(out.x, 0);
    const int packs = strips.pitch;
    const T* image = x + (out.n * height.in * width.in * packs + out.column) * N;
    each<lines * Size>([&](int i) {
      const unsigned pixel =
          height.nearest(top + i / Size) * width.in + width.nearest(left + i % Size);
      fetched[i / Size][i % Size] = load<N>(image, pixel * packs);
    });
  }

  /// Calls `visit(row, its index in the output)` for the rows that exist.
  template <class Visitor>
  __device__ void for_each_row(const Strips& strips, const Axis& height,
                               const Visitor& visit) const {
    const int row_packs = strips.across.value() * strips.packs.value();
    const int64_t first =
        (out.n * height.out + out.y) * row_packs + out.x * strips.packs.value() + out.column;
    each<rows>([&](int row) {
      if (out.y + row < height.out) visit(row, first + row * row_packs);
    });
  }
};

template <class T, int N, int Size, int Stride>
__global__ void __launch_bounds__(block_threads)
    strip_maxima(Strips strips, Axis height, Axis width, Epilogue<T> epilogue, const T* x, T* y) {
  await_inputs();
  if (thread_index() >= strips.count) return;
  const Strip<T, N, Size, Stride> strip(strips, height, width, x);
  const auto raise = [](Floats<N>& best, const Floats<N>& values) {
    each<N>([&](int i) { best[i] = larger(best[i], values[i]); });
  };
  Floats<N> by_line[strip.lines];
  each<strip.lines>([&](int line) {
    by_line[line] = strip.fetched[line][0].floats();
    each<Size - 1>([&](int i) { raise(by_line[line], strip.fetched[line][i + 1].floats()); });
  });
  strip.for_each_row(strips, height, [&](int row, int64_t index) {
    Floats<N> best = by_line[row * Stride];
    each<Size - 1>([&](int i) { raise(best, by_line[row * Stride + i + 1]); });
    store(y, index, epilogue(best, strip.out.column));
  });
}

/// A repeated border is given the tap of the pixel that it repeats.
template <class T, int N, int Size, int Stride, bool IgnoreNan>
__global__ void __launch_bounds__(block_threads)
    strip_winners(Strips strips, Axis height, Axis width, Epilogue<T> epilogue, const T* x, T* y,
                  uint8_t* winners) {
  using Leader = std::conditional_t<N == 8, PairedBest<T>, Best<T, N>>;
  await_inputs();
  if (thread_index() >= strips.count) return;
  const Strip<T, N, Size, Stride> strip(strips, height, width, x);
  const auto pixel = [&](int line, int i) {
    return Leader::of(strip.fetched[line][i], width.nearest(strip.left + i) - strip.left);
  };
  Leader by_line[strip.lines];
  each<strip.lines>([&](int line) {
    by_line[line] = pixel(line, 0);
    each<Size - 1>([&](int i) { by_line[line].challenge(pixel(line, i + 1), IgnoreNan); });
  });
  strip.for_each_row(strips, height, [&](int row, int64_t index) {
    const int top = strip.top + row * Stride;
    const auto taps_above = [&](int i) { return (height.nearest(top + i) - top) * Size; };
    Leader best = by_line[row * Stride];
    best.shift(taps_above(0));
    each<Size - 1>([&](int i) {
      best.challenge(by_line[row * Stride + i + 1], IgnoreNan, taps_above(i + 1));
    });
    store(y, index, epilogue(best.maxima(), strip.out.column));
    if (winners != nullptr) store(winners, index, best.template winners<uint8_t>());
  });
}

template <class T, int N, int Size, int Stride>
__global__ void __launch_bounds__(block_threads)
    strip_averages(Strips strips, Axis height, Axis width, bool count_padding, const T* x, T* y) {
  await_inputs();
  if (thread_index() >= strips.count) return;
  const Strip<T, N, Size, Stride> strip(strips, height, width, x);
  const auto add = [](Floats<N>& sum, const Floats<N>& values, bool counts) {
    if (counts) each<N>([&](int i) { sum[i] += values[i]; });
  };
  Floats<N> by_line[strip.lines] = {};
  each<strip.lines * Size>([&](int i) {
    add(by_line[i / Size], strip.fetched[i / Size][i % Size].floats(),
        width.holds(strip.left + i % Size));
  });
  const int columns = width.count(strip.out.x, count_padding);
  strip.for_each_row(strips, height, [&](int row, int64_t index) {
    Floats<N> sum{};
    each<Size>([&](int i) {
      add(sum, by_line[row * Stride + i], height.holds(strip.top + row * Stride + i));
    });
    const float share = __fdividef(1, columns * height.count(strip.out.y + row, count_padding));
    each<N>([&](int i) { sum[i] *= share; });
    store(y, index, sum);
  });
}

}  // namespace

std::optional<Kernel> pool_in_strips(const Problem& problem) {
  const Pooling pooling(problem, problem.input());
  const bool averages = problem.is(avg_pool_op);
  const auto settings = problem.attrs.get<PoolSettings>();
  const bool flag = averages ? settings.count_padding : settings.ignore_nan;
  const bool needs_taps = flag || problem.output(1).present();
  const Activation activation = Activation::of(problem.attrs);
  return with_square(pooling, [&]<class T, int N, int Size, int Stride>() {
    const Axis height(pooling.window.height);
    const Axis width(pooling.window.width);
    Strips strips(pooling.batch, height.out, width.out, pooling.channels / N,
                  strip_rows<N, Size, Stride>);
    strips.pitch = static_cast<int>(pooling.pitch / N);
    return Kernel{[=](const Launch& launch) {
      const Grid grid = Grid::over(strips.count);
      const Epilogue<T> epilogue(launch.input<T>(1), activation);
      const T* x = launch.input<T>();
      T* y = launch.output<T>();
      if (averages) {
        enqueue(launch, grid, strip_averages<T, N, Size, Stride>, strips, height, width, flag, x,
                y);
      } else if (needs_taps) {
        enqueue(launch, grid,
                flag ? strip_winners<T, N, Size, Stride, true>
                     : strip_winners<T, N, Size, Stride, false>,
                strips, height, width, epilogue, x, y, launch.output<uint8_t>(1));
      } else {
        enqueue(launch, grid, strip_maxima<T, N, Size, Stride>, strips, height, width, epilogue, x,
                y);
      }
    }};
  });
}

bool pools_with_pitch(const Problem& problem) {
  return (problem.is(max_pool_op) || problem.is(avg_pool_op)) && problem.input().row_pitch() > 0 &&
         !problem.output().is_strided() && pool_in_strips(problem);
}

}  // namespace convolt::cuda
