// The gradients of pooling with a square window. A thread writes a strip of one column of dx, whose
// rows are counted from the top of the padding: so it is known at compile time which windows reach
// which of its rows.

#include "backends/cuda/kernels/pool/pooling.cuh"
#include "ops/nn/pool.hpp"

namespace convolt::cuda {
namespace {

template <int N, bool Averages>
constexpr int strip_rows = (N == 1 ? 8 : 2) * (Averages ? 2 : 1);

template <class T, int N, int Size, int Stride, bool Averages>
__global__ void __launch_bounds__(block_threads)
    unpool(Strips strips, Axis height, Axis width, bool count_padding, const T* dy,
           const uint8_t* winners, T* dx) {
  constexpr int rows = strip_rows<N, Averages>;
  constexpr int reach = ceil_div(Size, Stride);  // The windows over a pixel, along one axis.
  constexpr int lines = rows / Stride + reach - 1;
  await_inputs();
  if (thread_index() >= strips.count) return;
  const Place in = strips.at(thread_index());
  const int packs = strips.packs.value();
  const unsigned x = in.x + width.before;
  const int first_y = in.y * (rows / Stride) - (reach - 1);
  const int first_x = x / Stride - (reach - 1);
  const auto tap_across = [&](int i) -> int { return x % Stride + (reach - 1 - i) * Stride; };
  const auto reaches = [&](int line, int i) {
    return static_cast<unsigned>(first_y + line) < height.out &&
           static_cast<unsigned>(first_x + i) < width.out && tap_across(i) < Size;
  };

  const int64_t image = in.n * height.out * width.out * packs + in.column;
  Packed<T, N> slopes[lines][reach];
  [[maybe_unused]] Packed<uint8_t, N> taps[lines][reach];
  // A window that doesn't exist loads its neighbour, so that no load waits behind a branch.
  each<lines * reach>([&](int i) {
    const int line = min(max(first_y + i / reach, 0), height.out - 1);
    const unsigned at =
        (line * width.out + min(max(first_x + i % reach, 0), width.out - 1)) * packs;
    slopes[i / reach][i % reach] = load<N>(dy + image * N, at);
    if constexpr (!Averages) taps[i / reach][i % reach] = load<N>(winners + image * N, at);
  });

  Floats<N> sums[rows] = {};
  // Calls `visit(the sum of a row, its tap down)` for the rows under a line of windows.
  const auto for_each_row = [&](int line, const auto& visit) {
    each<Size>([&](int tap) {
      const int row = (line - (reach - 1)) * Stride + tap;
      if (row >= 0 && row < rows) visit(sums[row], tap);
    });
  };
  const auto share = [&](const Axis& axis, int o) {
    return __fdividef(1, max(axis.count(o, count_padding), 1));
  };
  [[maybe_unused]] float shares_across[reach];
  each<reach>([&](int i) { shares_across[i] = share(width, first_x + i); });
  each<lines>([&](int line) {
    if constexpr (Averages) {
      Floats<N> total{};
      each<reach>([&](int i) {
        const Floats<N> values = slopes[line][i].floats();
        if (reaches(line, i)) each<N>([&](int c) { total[c] += shares_across[i] * values[c]; });
      });
      const float share_down = share(height, first_y + line);
      for_each_row(line, [&](Floats<N>& sum, int) {
        each<N>([&](int c) { sum[c] += share_down * total[c]; });
      });
    } else {
      each<reach>([&](int i) {
        const Floats<N> values = slopes[line][i].floats();
        const Pack<uint8_t, N> found = taps[line][i].unpacked();
        const int across = reaches(line, i) ? tap_across(i) : Size * Size;  // No winner is that.
        for_each_row(line, [&](Floats<N>& sum, int tap) {
          each<N>([&](int c) {
            if (found[c] == tap * Size + across) sum[c] += values[c];
          });
        });
      });
    }
  });

  const int top = in.y * rows - height.before;
  const int64_t first = ((in.n * height.in + top) * width.in + in.x) * packs + in.column;
  each<rows>([&](int row) {
    if (height.holds(top + row)) store(dx, first + int64_t{row} * width.in * packs, sums[row]);
  });
}

template <bool Averages>
std::optional<Kernel> unpool_kernel(const Pooling& pooling, bool count_padding) {
  return with_square(pooling, [&]<class T, int N, int Size, int Stride>() {
    const Axis height(pooling.window.height);
    const Axis width(pooling.window.width);
    const Strips strips(pooling.batch, height.before + height.in, width.in, pooling.channels / N,
                        strip_rows<N, Averages>);
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(strips.count), unpool<T, N, Size, Stride, Averages>, strips,
              height, width, count_padding, launch.input<T>(), launch.input<uint8_t>(1),
              launch.output<T>());
    }};
  });
}

}  // namespace

std::optional<Kernel> unpool_in_strips(const Problem& problem) {
  const Pooling pooling(problem, problem.output());
  return problem.is(avg_pool_grad_op)
             ? unpool_kernel<true>(pooling, problem.attrs.get<PoolSettings>().count_padding)
             : unpool_kernel<false>(pooling, false);
}

}  // namespace convolt::cuda
