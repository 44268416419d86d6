// Activations, sums of two tensors, biases, and their gradients.

#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/curves.cuh"
#include "ops/conv.hpp"

namespace convolt::cuda {
namespace {

template <class T, int N>
struct Two {
  Packed<T, N> first;
  Packed<T, N> second;
};

/// y = curve(x + bias + other), where bias and other may be null and y may be x.
template <class T, int N, class Curve>
__global__ void __launch_bounds__(block_threads)
    activate(Columns columns, Curve curve, const T* x, const T* bias, const T* other, T* y) {
  await_inputs();
  const Floats<N> offset = bias == nullptr ? Floats<N>{} : load<N>(bias, columns.column()).floats();
  columns.walk<2>(
      [&](int64_t index) {
        return Two<T, N>{load<N>(x, index), other ? load<N>(other, index) : Packed<T, N>{}};
      },
      [&](int64_t index, const Two<T, N>& fetched) {
        Floats<N> values = fetched.first.floats();
        const Floats<N> others = fetched.second.floats();
        each<N>([&](int i) { values[i] = curve(values[i] + offset[i] + others[i]); });
        store(y, index, values);
      });
}

template <class T, int N, class Curve>
__global__ void __launch_bounds__(block_threads)
    activate_back(Columns columns, Curve curve, const T* dy, const T* saved, T* dx, Sums<T, 1> to) {
  await_inputs();
  Floats<N> sums[1] = {};
  columns.walk<2>(
      [&](int64_t index) {
        return Two<T, N>{load<N>(dy, index), load<N>(saved, index)};
      },
      [&](int64_t index, const Two<T, N>& fetched) {
        Floats<N> values = fetched.first.floats();
        const Floats<N> kept = fetched.second.floats();
        each<N>([&](int i) {
          values[i] = curve.gradient(values[i], kept[i]);
          sums[0][i] += values[i];
        });
        store(dx, index, values);
      });
  if (to.totals[0] != nullptr) hand_over(columns, sums, to);
}

/// Which operands of a launch `activate` reads.
struct Sources {
  static constexpr int none = 99;
  bool in_place = false;
  int bias = none;
  int other = none;
};

Kernel activate_kernel(const Problem& problem, const Gpu& gpu, Sources sources) {
  const TensorType& type = problem.output();
  // Without a bias the channels don't matter, and the tensor is a single column of packs.
  const bool by_channel = problem.input(sources.bias).present();
  const int64_t run = by_channel ? type.shape[1] : type.size();
  return with_curve(
      type.dtype, run, Activation::of(problem.attrs), [&]<class T, int N>(auto curve) {
        const int64_t packs = by_channel ? run / N : 1;
        const Columns columns = Columns::to_map(type.size() / N / packs, packs, 2, gpu);
        return Kernel{[=](const Launch& launch) {
          enqueue(launch, columns.grid(), activate<T, N, decltype(curve)>, columns, curve,
                  sources.in_place ? launch.output<T>() : launch.input<T>(),
                  launch.input<T>(sources.bias), launch.input<T>(sources.other),
                  launch.output<T>());
        }};
      });
}

}  // namespace

const void* any_kernel() { return reinterpret_cast<const void*>(activate<float, 1, AnyCurve>); }

Kernel activation_kernel(const Problem& problem, const Gpu& gpu) {
  return activate_kernel(problem, gpu, {});
}

Kernel add_kernel(const Problem& problem, const Gpu& gpu) {
  return activate_kernel(problem, gpu, {.other = 1});
}

Kernel epilogue_kernel(const Problem& problem, const Gpu& gpu) {
  return activate_kernel(problem, gpu, {true, Weighted::bias, Weighted::residual});
}

Kernel activation_grad_kernel(const Problem& problem, const Gpu& gpu) {
  const TensorType& type = problem.output();
  const bool sums = problem.output(1).present();
  const int64_t run = sums ? type.shape[1] : type.size();
  return with_curve(
      type.dtype, run, Activation::of(problem.attrs), [&]<class T, int N>(auto curve) {
        const auto kernel = activate_back<T, N, decltype(curve)>;
        const Columns columns =
            sums ? Columns::to_sum(type.size() / run, run / N, resident_blocks(gpu, kernel))
                 : Columns::to_map(run / N, 1, 2, gpu);
        const int blocks = sums ? columns.row_blocks() : 1;
        return Kernel{
            [=](const Launch& launch) {
              const Sums<T, 1> to{{launch.output<T>(1)}, static_cast<float*>(launch.scratch)};
              enqueue(launch, columns.grid(), kernel, columns, curve, launch.input<T>(0),
                      launch.input<T>(1), launch.output<T>(), to);
              finish_sums(launch, to, blocks, run);
            },
            Sums<T, 1>::scratch_bytes(blocks, run)};
      });
}

Kernel channel_sum_kernel(const Problem& problem, const Gpu& gpu) {
  const Extents e = problem.input().extents();
  return with_packs(problem.input().dtype, e.channels, [&]<class T, int N>() {
    const PowerSums<T, N, T, 1> sum(e, gpu);
    return Kernel{[=](const Launch& launch) {
                    sum(launch, launch.input<T>(), nullptr, launch.output<T>(), launch.scratch);
                  },
                  sum.scratch_bytes()};
  });
}

Kernel conv_sums_kernel(const Problem& problem, const Gpu& gpu) {
  const Extents e = problem.output().extents();
  return with_packs(problem.output().dtype, e.channels, [&]<class T, int N>() {
    const PowerSums<T, N, float, 2> sum(e, gpu);
    return Kernel{[=](const Launch& launch) {
                    sum(launch, launch.output<T>(), nullptr, launch.output<float>(Conv::sums),
                        launch.scratch);
                  },
                  sum.scratch_bytes()};
  });
}

}  // namespace convolt::cuda
