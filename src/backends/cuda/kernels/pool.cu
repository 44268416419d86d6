// Pooling, with a thread for each pack of what is written. A gradient gathers from the windows
// that hold its element, so nothing is scattered and the order of the sum is fixed.
//
// `Size` and `Stride` are those of a square window in two dimensions, whose loops unroll so that
// all loads are in flight together; or 0 for any window.

#include "ops/pool.hpp"

#include "backends/cuda/kernels/curves.cuh"
#include "backends/cuda/kernels/window.cuh"

namespace convolt::cuda {
namespace {

/// Calls `visit(tap, x's pack)` for each tap of an output that misses the padding.
template <int Size, int N, class T, class Visitor>
__device__ void for_each_tap(const Geometry& g, const Place& o, const T* x, const Visitor& visit) {
  if constexpr (Size > 0) {
    const int top = g.height.source(o.y, 0);
    const int left = g.width.source(o.x, 0);
    const int64_t corner = g.inputs.index(o.n, 0, top, left, o.column);
    const auto is_inside = [&](int tap) {
      return g.height.holds(top + tap / Size) && g.width.holds(left + tap % Size);
    };
    Packed<T, N> fetched[Size * Size];
    each<Size * Size>([&](int tap) {
      const int64_t offset =
          int64_t{tap / Size * g.width.in + tap % Size} * g.inputs.columns.value();
      if (is_inside(tap)) fetched[tap] = load<N>(x, corner + offset);
    });
    each<Size * Size>([&](int tap) {
      if (is_inside(tap)) visit(tap, fetched[tap].floats());
    });
  } else {
    for (int i = 0, tap = 0; i < g.depth.kernel; ++i) {
      for (int j = 0; j < g.height.kernel; ++j) {
        const int z = g.depth.source(o.z, i);
        const int y = g.height.source(o.y, j);
        const int64_t row = g.inputs.index(o.n, z, y, 0, o.column);
        for (int k = 0; k < g.width.kernel; ++k, ++tap) {
          const int column = g.width.source(o.x, k);
          if (!g.depth.holds(z) || !g.height.holds(y) || !g.width.holds(column)) continue;
          visit(tap, load<N>(x, row + int64_t{column} * g.inputs.columns.value()).floats());
        }
      }
    }
  }
}

/// The outputs along one axis whose windows reach over input `i`.
struct Readers {
  int first, last;

  __device__ Readers(const Axis& a, int i) {
    const int beyond_first = i + a.before - a.dilation * (a.kernel - 1) + a.stride - 1;
    first = a.by_stride.quotient(max(beyond_first, 0));
    last = min(a.by_stride.quotient(i + a.before), a.out - 1);
  }
};

/// The tap of output `o` that reads input `i`, or -1 if a dilation steps over it.
__device__ int tap_of(const Axis& a, int o, int i) {
  const int distance = i - a.source(o, 0);
  if (a.dilation == 1) return distance;
  return distance % a.dilation == 0 ? distance / a.dilation : -1;
}

/// Calls `use(tap, output's place, fetch(output's index))` for each window that holds an input.
template <int Size, int Stride, class Fetch, class Use>
__device__ void for_each_window(const Geometry& g, const Place& in, const Fetch& fetch,
                                const Use& use) {
  if constexpr (Size > 0) {
    constexpr int reach = ceil_div(Size, Stride);
    const unsigned y = in.y + g.height.before;
    const unsigned x = in.x + g.width.before;
    const auto visit_all = [&](const auto& visit) {
      each<reach * reach>([&](int i) {
        const int up = reach - 1 - i / reach;
        const int left = reach - 1 - i % reach;
        const unsigned row = y % Stride + up * Stride;
        const unsigned column = x % Stride + left * Stride;
        const unsigned out_y = y / Stride - up;
        const unsigned out_x = x / Stride - left;
        if (row >= Size || column >= Size || out_y >= g.height.out || out_x >= g.width.out) return;
        visit(i, row * Size + column,
              Place{in.n, 0, static_cast<int>(out_y), static_cast<int>(out_x), in.column});
      });
    };
    decltype(fetch(0)) fetched[reach * reach];
    visit_all([&](int i, int, const Place& o) {
      fetched[i] = fetch(g.outputs.index(o.n, 0, o.y, o.x, o.column));
    });
    visit_all([&](int i, int tap, const Place& o) { use(tap, o, fetched[i]); });
  } else {
    const Readers zs(g.depth, in.z), ys(g.height, in.y), xs(g.width, in.x);
    Place o = in;
    for (o.z = zs.first; o.z <= zs.last; ++o.z) {
      for (o.y = ys.first; o.y <= ys.last; ++o.y) {
        for (o.x = xs.first; o.x <= xs.last; ++o.x) {
          const int i = tap_of(g.depth, o.z, in.z);
          const int j = tap_of(g.height, o.y, in.y);
          const int k = tap_of(g.width, o.x, in.x);
          if (i < 0 || j < 0 || k < 0) continue;
          use((i * g.height.kernel + j) * g.width.kernel + k, o,
              fetch(g.outputs.index(o.n, o.z, o.y, o.x, o.column)));
        }
      }
    }
  }
}

/// What may follow the maximum.
template <class T>
struct Epilogue {
  const T* bias;
  Clamp clamp;
  AnyCurve curve;
  bool is_clamp;
};

template <class T, int N, class Winner, int Size>
__global__ void __launch_bounds__(block_threads)
    find_maxima(Geometry g, int64_t count, bool ignore_nan, Epilogue<T> epilogue, const T* x, T* y,
                Winner* winners) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  const Place o = g.outputs.at(index);
  Floats<N> best;
  int taps[N] = {};
  each<N>([&](int i) { best[i] = -INFINITY; });
  bool is_first = true;
  for_each_tap<Size, N>(g, o, x, [&](int tap, const Floats<N>& values) {
    each<N>([&](int i) {
      const bool wins = is_first || beats(values[i], best[i], ignore_nan);
      best[i] = wins ? values[i] : best[i];
      taps[i] = wins ? tap : taps[i];
    });
    is_first = false;
  });
  if (epilogue.bias != nullptr) {
    const Floats<N> bias = load<N>(epilogue.bias, o.column).floats();
    each<N>([&](int i) { best[i] += bias[i]; });
  }
  if (epilogue.is_clamp) {
    each<N>([&](int i) { best[i] = epilogue.clamp(best[i]); });
  } else {
    each<N>([&](int i) { best[i] = epilogue.curve(best[i]); });
  }
  store(y, index, best);
  if (winners == nullptr) return;
  Pack<Winner, N> narrow;
  each<N>([&](int i) { narrow[i] = static_cast<Winner>(taps[i]); });
  store(winners, index, packed(narrow));
}

template <class T, int N, class Winner, int Size, int Stride>
__global__ void __launch_bounds__(block_threads)
    route_to_winners(Geometry g, int64_t count, const T* dy, const Winner* winners, T* dx) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  struct Fetched {
    Packed<T, N> dy;
    Packed<Winner, N> winners;
  };
  Floats<N> sum{};
  for_each_window<Size, Stride>(
      g, g.inputs.at(index),
      [&](int64_t at) {
        return Fetched{load<N>(dy, at), load<N>(winners, at)};
      },
      [&](int tap, const Place&, const Fetched& fetched) {
        const Floats<N> values = fetched.dy.floats();
        const Pack<Winner, N> taps = fetched.winners.unpacked();
        each<N>([&](int i) { sum[i] += taps[i] == tap ? values[i] : 0; });
      });
  store(dx, index, sum);
}

__device__ float share_of(const Geometry& g, const Place& o, bool count_padding) {
  return 1 / (static_cast<float>(g.depth.count(o.z, count_padding)) *
              g.height.count(o.y, count_padding) * g.width.count(o.x, count_padding));
}

template <class T, int N, int Size>
__global__ void __launch_bounds__(block_threads)
    average(Geometry g, int64_t count, bool count_padding, const T* x, T* y) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  const Place o = g.outputs.at(index);
  Floats<N> sum{};
  for_each_tap<Size, N>(
      g, o, x, [&](int, const Floats<N>& values) { each<N>([&](int i) { sum[i] += values[i]; }); });
  const float share = share_of(g, o, count_padding);
  each<N>([&](int i) { sum[i] *= share; });
  store(y, index, sum);
}

template <class T, int N, int Size, int Stride>
__global__ void __launch_bounds__(block_threads)
    share_out(Geometry g, int64_t count, bool count_padding, const T* dy, T* dx) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  Floats<N> sum{};
  for_each_window<Size, Stride>(
      g, g.inputs.at(index), [&](int64_t at) { return load<N>(dy, at); },
      [&](int, const Place& o, const Packed<T, N>& fetched) {
        const Floats<N> values = fetched.floats();
        const float share = share_of(g, o, count_padding);
        each<N>([&](int i) { sum[i] += share * values[i]; });
      });
  store(dx, index, sum);
}

bool is_square(const Window& w, int size, int stride) {
  const auto fits = [&](const WindowAxis& a) {
    return a.kernel == size && a.stride == stride && a.dilation == 1;
  };
  return w.rank == 2 && fits(w.height) && fits(w.width);
}

/// Returns `make.operator()<T, N, Winner, Size, Stride>(geometry, packs written)`.
template <class Maker>
Kernel with_window(const Problem& problem, const TensorType& x, const Maker& make) {
  const Window window = Window::of(problem.attrs, x.shape);
  return with_packs(x.dtype, x.shape[1], [&]<class T, int N>() {
    const Geometry g(window, x.shape[1] / N, x.shape[1] / N);
    const int64_t count = problem.output().size() / N;
    if constexpr (N > 1) {
      if (is_square(window, 2, 2)) return make.template operator()<T, N, uint8_t, 2, 2>(g, count);
      if (is_square(window, 3, 2)) return make.template operator()<T, N, uint8_t, 3, 2>(g, count);
    }
    return winner_type(window) == DType::u8
               ? make.template operator()<T, N, uint8_t, 0, 0>(g, count)
               : make.template operator()<T, N, int32_t, 0, 0>(g, count);
  });
}

}  // namespace

Kernel max_pool_kernel(const Problem& problem, const Gpu&) {
  const bool ignore_nan = problem.attrs.flag("ignore_nan");
  const Activation activation = Activation::of(problem.attrs);
  return with_window(
      problem, problem.input(),
      [&]<class T, int N, class Winner, int Size, int>(const Geometry& g, int64_t count) {
        return Kernel{[=](const Launch& launch) {
          const Epilogue<T> epilogue{launch.input<T>(1), Clamp(activation), AnyCurve(activation),
                                     activation.is_clamp()};
          enqueue(launch, Grid::over(count), find_maxima<T, N, Winner, Size>, g, count, ignore_nan,
                  epilogue, launch.input<T>(), launch.output<T>(), launch.output<Winner>(1));
        }};
      });
}

Kernel max_pool_grad_kernel(const Problem& problem, const Gpu&) {
  return with_window(
      problem, problem.output(),
      [&]<class T, int N, class Winner, int Size, int Stride>(const Geometry& g, int64_t count) {
        return Kernel{[=](const Launch& launch) {
          enqueue(launch, Grid::over(count), route_to_winners<T, N, Winner, Size, Stride>, g, count,
                  launch.input<T>(), launch.input<Winner>(1), launch.output<T>());
        }};
      });
}

Kernel avg_pool_kernel(const Problem& problem, const Gpu&) {
  const bool count_padding = problem.attrs.flag("count_padding");
  return with_window(problem, problem.input(),
                     [&]<class T, int N, class, int Size, int>(const Geometry& g, int64_t count) {
                       return Kernel{[=](const Launch& launch) {
                         enqueue(launch, Grid::over(count), average<T, N, Size>, g, count,
                                 count_padding, launch.input<T>(), launch.output<T>());
                       }};
                     });
}

Kernel avg_pool_grad_kernel(const Problem& problem, const Gpu&) {
  const bool count_padding = problem.attrs.flag("count_padding");
  return with_window(
      problem, problem.output(),
      [&]<class T, int N, class, int Size, int Stride>(const Geometry& g, int64_t count) {
        return Kernel{[=](const Launch& launch) {
          enqueue(launch, Grid::over(count), share_out<T, N, Size, Stride>, g, count, count_padding,
                  launch.input<T>(), launch.output<T>());
        }};
      });
}

}  // namespace convolt::cuda
