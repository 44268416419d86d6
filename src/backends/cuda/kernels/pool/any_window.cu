// Pooling with any window, with a thread for each pack of what is written.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/pool/pooling.cuh"
#include "ops/nn/pool.hpp"

namespace convolt::cuda {
namespace {

/// Calls `visit(tap, x's pack)` for each tap of an output that misses the padding.
template <int N, class T, class Visitor>
__device__ void for_each_tap(const Geometry& g, const Place& o, const T* x, const Visitor& visit) {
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

/// Calls `visit(tap, the output's place, its index)` for each window that holds an input.
template <class Visitor>
__device__ void for_each_window(const Geometry& g, const Place& in, const Visitor& visit) {
  const Readers zs(g.depth, in.z), ys(g.height, in.y), xs(g.width, in.x);
  Place o = in;
  for (o.z = zs.first; o.z <= zs.last; ++o.z) {
    for (o.y = ys.first; o.y <= ys.last; ++o.y) {
      for (o.x = xs.first; o.x <= xs.last; ++o.x) {
        const int i = tap_of(g.depth, o.z, in.z);
        const int j = tap_of(g.height, o.y, in.y);
        const int k = tap_of(g.width, o.x, in.x);
        if (i < 0 || j < 0 || k < 0) continue;
        visit((i * g.height.kernel + j) * g.width.kernel + k, o,
              g.outputs.index(o.n, o.z, o.y, o.x, o.column));
      }
    }
  }
}

template <class T, int N, class Winner>
__global__ void __launch_bounds__(block_threads)
    find_maxima(Geometry g, int64_t count, bool ignore_nan, Epilogue<T> epilogue, const T* x, T* y,
                Winner* winners) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  const Place o = g.outputs.at(index);
  Best<T, N> best{};
  each<N>([&](int i) { best.values[i] = -INFINITY; });
  bool is_first = true;
  for_each_tap<N>(g, o, x, [&](int tap, const Reals<T, N>& values) {
    if (is_first) best = Best<T, N>::of(values, tap);
    best.challenge(Best<T, N>::of(values, tap), ignore_nan);
    is_first = false;
  });
  store(y, index, epilogue(best.values, o.column));
  if (winners != nullptr) store(winners, index, best.template winners<Winner>());
}

/// A window over the whole image, with a block for a few packs of each. Each threadIdx.y takes a
/// run of neighbouring pixels, so that ties still go to the first.
template <class T, int N, class Winner>
__global__ void __launch_bounds__(block_threads)
    find_global_maxima(int packs, Divisor tiles, int pixels, bool ignore_nan, Epilogue<T> epilogue,
                       const T* x, T* y, Winner* winners) {
  __shared__ Best<T, N> by_run[block_threads];
  await_inputs();
  unsigned n = blockIdx.x;
  const int own_column = tiles.peel(n) * blockDim.x + threadIdx.x;
  const int column = min(own_column, packs - 1);
  const int run = ceil_div(pixels, static_cast<int>(blockDim.y));
  const int first = min(static_cast<int>(threadIdx.y) * run, pixels - 1);
  const int end = min(first + run, pixels);
  const T* image = x + (int64_t{n} * pixels * packs + column) * N;
  Best<T, N> best = Best<T, N>::of(load<N>(image, first * packs), first);
#pragma unroll 4
  for (int pixel = first + 1; pixel < end; ++pixel)
    best.challenge(Best<T, N>::of(load<N>(image, pixel * packs), pixel), ignore_nan);
  const int thread = threadIdx.y * blockDim.x + threadIdx.x;
  for (int step = 1; step < blockDim.y; step *= 2) {
    by_run[thread] = best;
    __syncthreads();
    if (threadIdx.y + step < blockDim.y)
      best.challenge(by_run[thread + step * blockDim.x], ignore_nan);
    __syncthreads();
  }
  if (threadIdx.y != 0 || own_column >= packs) return;
  store(y, int64_t{n} * packs + column, epilogue(best.values, column));
  if (winners != nullptr)
    store(winners, int64_t{n} * packs + column, best.template winners<Winner>());
}

template <class T, int N, class Winner>
__global__ void __launch_bounds__(block_threads)
    route_to_global_winners(Divisor packs, Divisor pixels, int64_t count, const T* dy,
                            const Winner* winners, T* dx) {
  await_inputs();
  if (thread_index() >= count) return;
  int64_t n = thread_index();
  const int column = packs.peel(n);
  const int pixel = pixels.peel(n);
  Reals<T, N> values = load<N>(dy, n * packs.value() + column).floats();
  const Pack<Winner, N> taps = load<N>(winners, n * packs.value() + column).unpacked();
  each<N>([&](int i) { values[i] = taps[i] == pixel ? values[i] : 0; });
  store(dx, thread_index(), values);
}

template <class T, int N, class Winner>
__global__ void __launch_bounds__(block_threads)
    route_to_winners(Geometry g, int64_t count, const T* dy, const Winner* winners, T* dx) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  Reals<T, N> sum{};
  for_each_window(g, g.inputs.at(index), [&](int tap, const Place&, int64_t at) {
    const Reals<T, N> values = load<N>(dy, at).floats();
    const Pack<Winner, N> taps = load<N>(winners, at).unpacked();
    each<N>([&](int i) { sum[i] += taps[i] == tap ? values[i] : 0; });
  });
  store(dx, index, sum);
}

template <class R>
__device__ R share_of(const Geometry& g, const Place& o, bool count_padding) {
  return 1 / (static_cast<R>(g.depth.count(o.z, count_padding)) *
              g.height.count(o.y, count_padding) * g.width.count(o.x, count_padding));
}

template <class T, int N>
__global__ void __launch_bounds__(block_threads)
    average(Geometry g, int64_t count, bool count_padding, const T* x, T* y) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  const Place o = g.outputs.at(index);
  Reals<T, N> sum{};
  for_each_tap<N>(g, o, x, [&](int, const Reals<T, N>& values) {
    each<N>([&](int i) { sum[i] += values[i]; });
  });
  const auto share = share_of<Real<T>>(g, o, count_padding);
  each<N>([&](int i) { sum[i] *= share; });
  store(y, index, sum);
}

template <class T, int N>
__global__ void __launch_bounds__(block_threads)
    share_out(Geometry g, int64_t count, bool count_padding, const T* dy, T* dx) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  Reals<T, N> sum{};
  for_each_window(g, g.inputs.at(index), [&](int, const Place& o, int64_t at) {
    const Reals<T, N> values = load<N>(dy, at).floats();
    const auto share = share_of<Real<T>>(g, o, count_padding);
    each<N>([&](int i) { sum[i] += share * values[i]; });
  });
  store(dx, index, sum);
}

/// Returns `make.operator()<T, N, Winner>(geometry, packs written)`.
template <class Maker>
Kernel with_window(const Problem& problem, const TensorType& x, const Maker& make) {
  const Pooling pooling(problem, x);
  return with_packs(x.dtype, pooling.channels, [&]<class T, int N>() {
    const Geometry g(pooling.window, pooling.channels / N, pooling.channels / N);
    const int64_t count = problem.output().size() / N;
    return winner_type(pooling.window) == DType::u8
               ? make.template operator()<T, N, uint8_t>(g, count)
               : make.template operator()<T, N, int32_t>(g, count);
  });
}

}  // namespace

Kernel max_pool_kernel(const Problem& problem, const Gpu&) {
  if (const auto kernel = pool_in_strips(problem)) return *kernel;
  const bool ignore_nan = problem.attrs.get<PoolSettings>().ignore_nan;
  const Activation activation = Activation::of(problem.attrs);
  const auto make = [&]<class T, int N, class Winner>(const Geometry& g, int64_t count) {
    if (problem.attrs.get<PoolSettings>().window.is_global()) {
      const int packs = g.inputs.columns.value();
      const auto pixels = static_cast<int>(problem.input().extents().positions);
      const int tile = std::min(packs, N == 1 ? warp_threads : 8);
      const Divisor tiles(ceil_div(packs, tile));
      const Grid grid{static_cast<unsigned>(count / packs * tiles.value()),
                      dim3(tile, std::clamp(pixels / 4, 1, block_threads / tile))};
      return Kernel{[=](const Launch& launch) {
        enqueue(launch, grid, find_global_maxima<T, N, Winner>, packs, tiles, pixels, ignore_nan,
                Epilogue<T>(launch.input<T>(1), activation), launch.input<T>(), launch.output<T>(),
                launch.output<Winner>(1));
      }};
    }
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), find_maxima<T, N, Winner>, g, count, ignore_nan,
              Epilogue<T>(launch.input<T>(1), activation), launch.input<T>(), launch.output<T>(),
              launch.output<Winner>(1));
    }};
  };
  return with_window(problem, problem.input(), make);
}

static Kernel max_pool_grad_kernel(const Problem& problem, const Gpu&) {
  if (const auto kernel = unpool_in_strips(problem)) return *kernel;
  const auto make = [&]<class T, int N, class Winner>(const Geometry& g, int64_t count) {
    if (problem.attrs.get<PoolSettings>().window.is_global()) {
      const Divisor pixels(problem.output().extents().positions);
      return Kernel{[=](const Launch& launch) {
        enqueue(launch, Grid::over(count), route_to_global_winners<T, N, Winner>, g.inputs.columns,
                pixels, count, launch.input<T>(), launch.input<Winner>(1), launch.output<T>());
      }};
    }
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), route_to_winners<T, N, Winner>, g, count,
              launch.input<T>(), launch.input<Winner>(1), launch.output<T>());
    }};
  };
  return with_window(problem, problem.output(), make);
}

static Kernel avg_pool_kernel(const Problem& problem, const Gpu&) {
  if (const auto kernel = pool_in_strips(problem)) return *kernel;
  const bool count_padding = problem.attrs.get<PoolSettings>().count_padding;
  const auto make = [&]<class T, int N, class>(const Geometry& g, int64_t count) {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), average<T, N>, g, count, count_padding, launch.input<T>(),
              launch.output<T>());
    }};
  };
  return with_window(problem, problem.input(), make);
}

static Kernel avg_pool_grad_kernel(const Problem& problem, const Gpu&) {
  if (const auto kernel = unpool_in_strips(problem)) return *kernel;
  const bool count_padding = problem.attrs.get<PoolSettings>().count_padding;
  const auto make = [&]<class T, int N, class>(const Geometry& g, int64_t count) {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), share_out<T, N>, g, count, count_padding,
              launch.input<T>(), launch.output<T>());
    }};
  };
  return with_window(problem, problem.output(), make);
}

/// A thread for each output can't fill the GPU with a few large windows.
static bool has_large_windows(const Problem& problem) {
  const TensorType& x = problem.is(avg_pool_op) ? problem.input() : problem.output();
  return x.lies_as(Layout::channels_last) && (x.extents().positions > 16 || is_large(x));
}

const KernelDefs kernels{
    {&avg_pool_op, own<avg_pool_kernel>, Layouts::either, has_large_windows},
    {&avg_pool_grad_op, own<avg_pool_grad_kernel>, Layouts::channels_last, has_large_windows},
    {&max_pool_op, own<max_pool_kernel>, Layouts::either},
    {&max_pool_grad_op, own<max_pool_grad_kernel>}};

}  // namespace convolt::cuda
