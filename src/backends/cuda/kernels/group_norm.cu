// Group norm, with a block for each group of each example. The group stays in the caches between
// the passes over it.

#include "ops/nn/group_norm.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/column_sums.cuh"

namespace convolt::cuda {
namespace {

constexpr int group_threads = 512;

struct Groups {
  Extents e;
  Divisor count;  ///< In an example.
  Divisor width;  ///< In channels.

  explicit Groups(const Problem& problem)
      : e(problem.input().extents()),
        count(problem.attrs.get<GroupNormSettings>().groups),
        width(e.channels / count.value()) {}

  Grid grid() const { return {static_cast<unsigned>(e.batch * count.value()), group_threads}; }
  __device__ int size() const { return static_cast<int>(e.positions) * width.value(); }

  /// The first value of a group of example `n`.
  template <class T>
  __device__ Real<T> pivot(const T* x, int64_t n, int group) const {
    return static_cast<Real<T>>(x[n * e.positions * e.channels + group * width.value()]);
  }

  /// That of this block's group.
  template <class T>
  __device__ Real<T> pivot(const T* x) const {
    unsigned n = blockIdx.x;
    const int group = count.peel(n);
    return pivot(x, n, group);
  }

  /// Calls `visit(offset, channel)` for this thread's share of its block's group.
  template <class Visitor>
  __device__ void for_each(const Visitor& visit) const {
    unsigned n = blockIdx.x;
    const int first = count.peel(n) * width.value();
    for (unsigned i = threadIdx.x; i < size(); i += group_threads) {
      unsigned position = i;
      const int c = first + width.peel(position);
      visit((n * e.positions + position) * e.channels + c, c);
    }
  }

  template <class R>
  __device__ R mean(R part) const {
    return across_warps(group_threads, part, [](R a, R b) { return a + b; }) / size();
  }
};

template <class T, class R = Real<T>>
__global__ void normalize(Groups groups, R eps, const T* x, const R* weight, const R* bias, T* y,
                          R* moments) {
  await_inputs();
  const R pivot = groups.pivot(x);
  R sum = 0;
  groups.for_each([&](int64_t at, int) { sum += static_cast<R>(x[at]) - pivot; });
  const R mean = groups.mean(sum);
  const auto centred = [&](int64_t at) { return static_cast<R>(x[at]) - pivot - mean; };
  R squares = 0;
  groups.for_each([&](int64_t at, int) { squares += centred(at) * centred(at); });
  const R inverse_std = rsqrt(groups.mean(squares) + eps);
  groups.for_each(
      [&](int64_t at, int c) { y[at] = centred(at) * inverse_std * weight[c] + bias[c]; });
  if (threadIdx.x != 0) return;
  moments[2 * int64_t{blockIdx.x}] = mean;
  moments[2 * int64_t{blockIdx.x} + 1] = inverse_std;
}

template <class T, class R = Real<T>>
__global__ void normalize_back(Groups groups, const T* dy, const T* x, const R* weight,
                               const R* moments, T* dx) {
  await_inputs();
  const R mean = moments[2 * int64_t{blockIdx.x}];
  const R inverse_std = moments[2 * int64_t{blockIdx.x} + 1];
  const R pivot = groups.pivot(x);
  const auto normal = [&](int64_t at) {
    return (static_cast<R>(x[at]) - pivot - mean) * inverse_std;
  };
  const auto slope = [&](int64_t at, int c) { return static_cast<R>(dy[at]) * weight[c]; };
  R plain = 0;
  R weighted = 0;
  groups.for_each([&](int64_t at, int c) {
    plain += slope(at, c);
    weighted += slope(at, c) * normal(at);
  });
  plain = groups.mean(plain);
  weighted = groups.mean(weighted);
  groups.for_each([&](int64_t at, int c) {
    dx[at] = inverse_std * (slope(at, c) - plain - normal(at) * weighted);
  });
}

template <class T, class R = Real<T>>
__global__ void sum_by_channel(Columns columns, Groups groups, Divisor example, const T* dy,
                               const T* x, const R* moments, Sums<R, 2> to) {
  await_inputs();
  const int group = groups.width.quotient(columns.column());
  Pack<R, 1> sums[2] = {};
  columns.for_each([&](int64_t at) {
    const int64_t n = example.quotient(at);
    const R* own = moments + 2 * (n * groups.count.value() + group);
    const R shifted = static_cast<R>(x[at]) - groups.pivot(x, n, group);
    sums[0][0] += static_cast<R>(dy[at]);
    sums[1][0] += static_cast<R>(dy[at]) * (shifted - own[0]) * own[1];
  });
  hand_over(columns, sums, to);
}

Kernel group_norm_kernel(const Problem& problem, const Gpu&) {
  const Groups groups(problem);
  const double eps = problem.attrs.get<GroupNormSettings>().eps;
  return with_any_type(problem.input().dtype, [&]<class T>() {
    using R = Real<T>;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, groups.grid(), normalize<T, R>, groups, static_cast<R>(eps),
              launch.input<T>(GroupNorm::x), launch.input<R>(GroupNorm::weight),
              launch.input<R>(GroupNorm::bias), launch.output<T>(GroupNorm::y),
              launch.output<R>(GroupNorm::moments));
    }};
  });
}

Kernel group_norm_grad_kernel(const Problem& problem, const Gpu& gpu) {
  using Slot = GroupNormGrad;
  const Groups groups(problem);
  const Extents e = groups.e;
  const Columns columns = Columns::to_sum(e.rows(), e.channels, 8 * gpu.multiprocessors);
  return with_any_type(problem.input().dtype, [&]<class T>() {
    using R = Real<T>;
    return Kernel{[=](const Launch& launch) {
                    const T* dy = launch.input<T>(Slot::dy);
                    const T* x = launch.input<T>(Slot::x);
                    const R* moments = launch.input<R>(Slot::moments);
                    const Sums<R, 2> to{
                        {launch.output<R>(Slot::dbias), launch.output<R>(Slot::dweight)},
                        static_cast<R*>(launch.scratch)};
                    enqueue(launch, groups.grid(), normalize_back<T, R>, groups, dy, x,
                            launch.input<R>(Slot::weight), moments, launch.output<T>(Slot::dx));
                    enqueue(launch, columns.grid(), sum_by_channel<T, R>, columns, groups,
                            Divisor(e.channels * e.positions), dy, x, moments, to);
                    finish_sums(launch, to, columns.row_blocks(), e.channels);
                  },
                  Sums<R, 2>::scratch_bytes(columns.row_blocks(), e.channels)};
  });
}

const KernelDefs kernels{{&group_norm_op, own<group_norm_kernel>},
                         {&group_norm_grad_op, own<group_norm_grad_kernel>}};

}  // namespace
}  // namespace convolt::cuda
