// Batch norm's forward pass: one read for the sums, unless the convolution gave them, and then one
// pass that normalises, adds the residual and activates.

#include "ops/nn/batch_norm.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/column_sums.cuh"
#include "ops/nn/fold_batch_norm.hpp"

namespace convolt::cuda {
namespace {

template <class T>
struct Arguments {
  const T* x;
  const T* residual;
  T* y;
  uint8_t* passed;
  const Real<T>* weight;
  const Real<T>* bias;
  const Real<T>* running_mean;
  const Real<T>* running_var;
  const Real<T>* earlier_moments;
  Real<T> eps;

  // Only in training:
  const Real<T>* sums;  ///< Of x - pivot, and of its squares.
  const T* pivot;       ///< A row of x, or null for zeros.
  Real<T>* moments;
  Real<T>* new_mean;
  Real<T>* new_var;
  Real<T> momentum;
};

template <class T, int N>
struct Moments {
  Reals<T, N> mean;
  Reals<T, N> variance;
};

template <int N, class T>
__device__ Moments<T, N> moments_of(const Columns& columns, const Arguments<T>& a) {
  const int column = columns.column();
  if (a.sums == nullptr) {
    return {load<N>(a.running_mean, column).floats(), load<N>(a.running_var, column).floats()};
  }
  Moments<T, N> m{load<N>(a.sums, column).floats(),
                  load<N>(a.sums, columns.packs() + column).floats()};
  const Reals<T, N> pivot = a.pivot == nullptr ? Reals<T, N>{} : load<N>(a.pivot, column).floats();
  const Real<T> share = 1 / static_cast<Real<T>>(columns.rows());
  each<N>([&](int i) {
    const Real<T> mean = m.mean[i] * share;
    const Real<T> variance = m.variance[i] * share - mean * mean;
    m.mean[i] = mean + pivot[i];
    m.variance[i] = variance < 0 ? 0 : variance;
  });
  return m;
}

template <int N, class T>
__device__ void keep_statistics(const Columns& columns, const Arguments<T>& a,
                                const Moments<T, N>& m, Real<T>* inverse_stds) {
  const auto rows = static_cast<Real<T>>(columns.rows());
  each<N>([&](int i) {
    const int c = columns.column() * N + i;
    a.moments[c] = m.mean[i];
    inverse_stds[c] = rsqrt(m.variance[i] + a.eps);
    a.new_mean[c] += a.momentum * (m.mean[i] - a.new_mean[c]);
    a.new_var[c] += a.momentum * (m.variance[i] * (rows / (rows - 1)) - a.new_var[c]);
  });
}

template <class T, int N, class Act>
__global__ void __launch_bounds__(block_threads, 3)
    normalize(Columns columns, Act act, Arguments<T> a) {
  await_inputs();
  Reals<T, N> scale = load<N>(a.weight, columns.column()).floats();
  const Reals<T, N> bias = load<N>(a.bias, columns.column()).floats();
  Reals<T, N> mean;
  Reals<T, N> inverse_std;
  if (a.earlier_moments != nullptr) {
    mean = load<N>(a.earlier_moments, columns.column()).floats();
    inverse_std = load<N>(a.earlier_moments, columns.packs() + columns.column()).floats();
  } else {
    const Moments<T, N> m = moments_of<N>(columns, a);
    if (a.sums != nullptr && columns.is_first())
      keep_statistics(columns, a, m, a.moments + columns.packs() * N);
    mean = m.mean;
    each<N>([&](int i) { inverse_std[i] = rsqrt(m.variance[i] + a.eps); });
  }
  each<N>([&](int i) { scale[i] *= inverse_std[i]; });

  struct Fetched {
    Packed<T, N> x, residual;
  };
  columns.walk<4>(
      [&](int64_t index) {
        return Fetched{load<N>(a.x, index),
                       a.residual ? load<N>(a.residual, index) : Packed<T, N>{}};
      },
      [&](int64_t index, const Fetched& fetched) {
        Reals<T, N> values = fetched.x.floats();
        // Folded into the bias, a large mean would round it, and all the more as the scale grows.
        each<N>([&](int i) { values[i] = fma(values[i] - mean[i], scale[i], bias[i]); });
        if (a.residual != nullptr) {
          const Reals<T, N> residual = fetched.residual.floats();
          each<N>([&](int i) { values[i] += residual[i]; });
        }
        if constexpr (N == 8 && std::is_same_v<Act, Clamp>) {
          if (a.passed != nullptr) {
            unsigned bits = 0;
            each<N>([&](int i) { bits |= act.passes(values[i]) ? 1U << i : 0; });
            a.passed[index] = static_cast<uint8_t>(bits);
          }
        }
        each<N>([&](int i) { values[i] = act(values[i]); });
        store(a.y, index, values);
      });
}

template <class T>
Arguments<T> arguments_of(const Launch& launch, Real<T> eps, Real<T> momentum) {
  return {.x = launch.input<T>(BatchNorm::x),
          .residual = launch.input<T>(BatchNorm::residual),
          .y = launch.output<T>(BatchNorm::y),
          .passed = launch.output<uint8_t>(BatchNorm::passed),
          .weight = launch.input<Real<T>>(BatchNorm::weight),
          .bias = launch.input<Real<T>>(BatchNorm::bias),
          .running_mean = launch.input<Real<T>>(BatchNorm::running_mean),
          .running_var = launch.input<Real<T>>(BatchNorm::running_var),
          .earlier_moments = launch.input<Real<T>>(BatchNorm::earlier_moments),
          .eps = eps,
          .sums = launch.input<Real<T>>(BatchNorm::sums),
          .pivot = nullptr,
          .moments = launch.output<Real<T>>(BatchNorm::moments),
          .new_mean = launch.output<Real<T>>(BatchNorm::new_mean),
          .new_var = launch.output<Real<T>>(BatchNorm::new_var),
          .momentum = momentum};
}

/// A thread for each channel. `a.moments` takes the means.
template <class T>
__global__ void find_statistics(Columns columns, Arguments<T> a, Real<T>* inverse_stds) {
  await_inputs();
  if (columns.is_first()) keep_statistics(columns, a, moments_of<1>(columns, a), inverse_stds);
}

Kernel batch_statistics_kernel(const Problem& problem, const Gpu& gpu) {
  using Slot = BatchStatistics;
  const int64_t channels = problem.output().size();
  const int64_t rows = problem.attrs.get<BatchRows>().count;
  const NormSettings settings = problem.attrs.get<NormSettings>();
  const bool needs_sums = problem.input(Slot::x).present();
  const DType dtype = (needs_sums ? problem.input(Slot::x) : problem.output()).dtype;
  return with_packs(dtype, channels, [&]<class T, int N>() {
    const PowerSums<T, N, Real<T>, 2> sum({rows, channels}, gpu);
    const Columns columns = Columns::to_stream(rows, channels, 1);
    const int64_t totals = round_up(2 * channels, 4);
    return Kernel{[=](const Launch& launch) {
                    Arguments<T> a{.eps = static_cast<Real<T>>(settings.eps),
                                   .sums = launch.input<Real<T>>(Slot::sums),
                                   .pivot = launch.input<T>(Slot::x),
                                   .moments = launch.output<Real<T>>(Slot::mean),
                                   .new_mean = launch.output<Real<T>>(Slot::new_mean),
                                   .new_var = launch.output<Real<T>>(Slot::new_var),
                                   .momentum = static_cast<Real<T>>(settings.momentum)};
                    if (needs_sums) {
                      auto* sums = static_cast<Real<T>*>(launch.scratch);
                      sum(launch, a.pivot, a.pivot, sums, sums + totals);
                      a.sums = sums;
                    }
                    enqueue(launch, columns.grid(), find_statistics<T>, columns, a,
                            launch.output<Real<T>>(Slot::inverse_std));
                  },
                  needs_sums ? totals * sizeof(Real<T>) + sum.scratch_bytes() : 0};
  });
}

/// A block for each output channel.
template <class T>
__global__ void fold(const T* weight, const T* bias, const Real<T>* norm_weight,
                     const Real<T>* norm_bias, const Real<T>* mean, const Real<T>* variance,
                     Real<T> eps, int64_t row, T* new_weight, T* new_bias) {
  await_inputs();
  const int64_t k = blockIdx.x;
  const Real<T> factor = norm_weight[k] * rsqrt(variance[k] + eps);
  for (int64_t i = k * row + threadIdx.x; i < (k + 1) * row; i += blockDim.x) {
    new_weight[i] = static_cast<Real<T>>(weight[i]) * factor;
  }
  const Real<T> centred = (bias == nullptr ? 0 : static_cast<Real<T>>(bias[k])) - mean[k];
  if (threadIdx.x == 0) new_bias[k] = centred * factor + norm_bias[k];
}

Kernel batch_norm_kernel(const Problem& problem, const Gpu& gpu) {
  const Extents e = problem.input().extents();
  const bool training = problem.output(BatchNorm::moments).present();
  const bool needs_sums = training && !problem.input(BatchNorm::sums).present();
  const auto eps = problem.attrs.get<NormSettings>().eps;
  const auto momentum = training ? problem.attrs.get<NormSettings>().momentum : 0;
  const auto make = [&]<class T, int N>(auto act) {
    const PowerSums<T, N, Real<T>, 2> sum(e, gpu);
    const auto kernel = normalize<T, N, decltype(act)>;
    const Columns columns = Columns::to_stream(
        e.rows(), e.channels / N, resident_blocks(gpu, kernel),
        needs_sums ? Columns::Direction::forwards : Columns::Direction::backwards);
    const int64_t totals = round_up(2 * e.channels, 4);
    return Kernel{[=](const Launch& launch) {
                    Arguments<T> arguments = arguments_of<T>(launch, eps, momentum);
                    if (needs_sums) {
                      // Around a value of their own, the squares lose nothing to a large mean.
                      auto* sums = static_cast<Real<T>*>(launch.scratch);
                      sum(launch, arguments.x, arguments.x, sums, sums + totals);
                      arguments.sums = sums;
                      arguments.pivot = arguments.x;
                    }
                    enqueue(launch, columns.grid(), kernel, columns, act, arguments);
                  },
                  needs_sums ? totals * sizeof(Real<T>) + sum.scratch_bytes() : 0};
  };
  return with_activation(problem.input().dtype, e.channels, Activation::of(problem.attrs), make);
}

Kernel fold_batch_norm_kernel(const Problem& problem, const Gpu&) {
  using Slot = FoldBatchNorm;
  const int64_t channels = problem.input().shape[0];
  const int64_t row = problem.input().size() / channels;
  const auto eps = problem.attrs.get<NormSettings>().eps;
  return with_any_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, {static_cast<unsigned>(channels)}, fold<T>, launch.input<T>(Slot::weight),
              launch.input<T>(Slot::bias), launch.input<Real<T>>(Slot::norm_weight),
              launch.input<Real<T>>(Slot::norm_bias), launch.input<Real<T>>(Slot::running_mean),
              launch.input<Real<T>>(Slot::running_var), eps, row,
              launch.output<T>(Slot::new_weight), launch.output<T>(Slot::new_bias));
    }};
  });
}

const KernelDefs kernels{{&batch_norm_op, own<batch_norm_kernel>},
                         {&batch_norm_inference_op, own<batch_norm_kernel>},
                         {&batch_statistics_op, own<batch_statistics_kernel>},
                         {&fold_batch_norm_op, own<fold_batch_norm_kernel>}};

}  // namespace
}  // namespace convolt::cuda
