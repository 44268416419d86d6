// Batch norm's backward pass, in two passes over the data. With g the gradient of what the
// activation read, the first sums g and g × the normalised x, which are the gradients of the bias
// and the weight. The second takes their share out of g.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/column_sums.cuh"
#include "ops/nn/batch_norm.hpp"
#include "runtime/compose.hpp"

namespace convolt::cuda {
namespace {

template <class T>
struct Arguments {
  const T* dy;
  const T* more_dy;
  const T* x;
  const T* y;
  const uint8_t* passed;
  const Real<T>* weight;
  const Real<T>* bias;
  const Real<T>* moments;
};

/// What the forward pass did to a thread's channels, to the bit.
template <class T, int N>
struct Normalizer {
  Reals<T, N> mean;
  Reals<T, N> scale;
  Reals<T, N> bias;

  __device__ Normalizer(const Columns& columns, const Arguments<T>& a)
      : mean(load<N>(a.moments, columns.column()).floats()),
        scale(load<N>(a.weight, columns.column()).floats()),
        bias(load<N>(a.bias, columns.column()).floats()) {
    const Reals<T, N> factor = inverse_std(columns, a);
    each<N>([&](int i) { scale[i] *= factor[i]; });
  }

  __device__ static Reals<T, N> inverse_std(const Columns& columns, const Arguments<T>& a) {
    return load<N>(a.moments, columns.packs() + columns.column()).floats();
  }

  __device__ Real<T> operator()(int i, Real<T> x) const {
    return fma(x - mean[i], scale[i], bias[i]);
  }
};

/// `Staged` is for a g that takes more than dy and x to find. It is then written to `g`, so that
/// the second pass needn't read all that again.
template <class T, int N, class Act, bool Staged>
__global__ void __launch_bounds__(block_threads, 2)
    sum_gradients(Columns columns, Act act, Arguments<T> a, T* g, Sums<Real<T>, 2> to) {
  await_inputs();
  const Normalizer<T, N> normalizer(columns, a);
  Reals<T, N> sums[2] = {};
  struct Fetched {
    Packed<T, N> dy, x, more_dy, y;
    unsigned passed;
  };
  const auto fetch = [&](int64_t index) {
    Fetched fetched{load<N>(a.dy, index), load<N>(a.x, index), {}, {}, 0};
    if (Staged && a.more_dy != nullptr) fetched.more_dy = load<N>(a.more_dy, index);
    if (Staged && a.y != nullptr) fetched.y = load<N>(a.y, index);
    if (Staged && a.passed != nullptr) fetched.passed = a.passed[index];
    return fetched;
  };
  columns.walk<Staged ? 2 : 4>(fetch, [&](int64_t index, const Fetched& fetched) {
    Reals<T, N> values = fetched.dy.floats();
    const Reals<T, N> x = fetched.x.floats();
    if (Staged) {
      const Reals<T, N> more = fetched.more_dy.floats();
      each<N>([&](int i) { values[i] += more[i]; });
    }
    if (Staged && a.passed != nullptr) {
      each<N>([&](int i) { values[i] = (fetched.passed >> i & 1) != 0 ? values[i] : 0; });
    } else if (Staged && a.y != nullptr) {
      const Reals<T, N> y = fetched.y.floats();
      each<N>([&](int i) { values[i] = act.gradient(values[i], y[i]); });
    } else {
      each<N>([&](int i) { values[i] = act.gradient_from_input(values[i], normalizer(i, x[i])); });
    }
    each<N>([&](int i) {
      sums[0][i] += values[i];
      sums[1][i] += values[i] * (x[i] - normalizer.mean[i]);
    });
    if (Staged && g != nullptr) store(g, index, values);
  });
  const Reals<T, N> inverse_std = Normalizer<T, N>::inverse_std(columns, a);
  each<N>([&](int i) { sums[1][i] *= inverse_std[i]; });
  hand_over(columns, sums, to);
}

/// `a.dy` may be `dx`. `share` is -1 / rows, or 0 if the moments didn't come from x.
template <class T, int N, class Act>
__global__ void __launch_bounds__(block_threads, 2)
    spread_gradients(Columns columns, Act act, Arguments<T> a, const Real<T>* dbias,
                     const Real<T>* dweight, Real<T> share, T* dx) {
  await_inputs();
  const Normalizer<T, N> normalizer(columns, a);
  // dx = scale × g + slope × (x - mean) + offset
  Reals<T, N> slope = load<N>(dweight, columns.column()).floats();
  Reals<T, N> offset = load<N>(dbias, columns.column()).floats();
  const Reals<T, N> inverse_std = Normalizer<T, N>::inverse_std(columns, a);
  each<N>([&](int i) {
    slope[i] *= share * normalizer.scale[i] * inverse_std[i];
    offset[i] *= share * normalizer.scale[i];
  });
  struct Fetched {
    Packed<T, N> dy, x;
  };
  columns.walk<4>(
      [&](int64_t index) {
        return Fetched{load<N>(a.dy, index), load<N>(a.x, index)};
      },
      [&](int64_t index, const Fetched& fetched) {
        Reals<T, N> values = fetched.dy.floats();
        const Reals<T, N> x = fetched.x.floats();
        each<N>([&](int i) {
          const Real<T> g = act.gradient_from_input(values[i], normalizer(i, x[i]));
          values[i] =
              fma(normalizer.scale[i], g, fma(slope[i], x[i] - normalizer.mean[i], offset[i]));
        });
        store(dx, index, values);
      });
}

using Slot = BatchNormGrad;

template <class T>
Arguments<T> arguments_of(const Launch& launch) {
  return {launch.input<T>(Slot::dy),
          launch.input<T>(Slot::more_dy),
          launch.input<T>(Slot::x),
          launch.input<T>(Slot::y),
          launch.input<uint8_t>(Slot::passed),
          launch.input<Real<T>>(Slot::weight),
          launch.input<Real<T>>(Slot::bias),
          launch.input<Real<T>>(Slot::moments)};
}

bool is_staged(const Problem& problem) {
  return problem.input(Slot::more_dy).present() || problem.output(Slot::dsum).present();
}

Kernel first_pass(const Problem& problem, const Gpu& gpu) {
  const Extents e = problem.input().extents();
  const auto make = [&]<class T, int N>(auto act) {
    using Act = decltype(act);
    const auto kernel =
        is_staged(problem) ? sum_gradients<T, N, Act, true> : sum_gradients<T, N, Act, false>;
    const Columns columns = Columns::to_sum(e.rows(), e.channels / N, resident_blocks(gpu, kernel));
    const int g_slot = problem.output(Slot::dsum).present() ? Slot::dsum : Slot::dx;
    return Kernel{[=](const Launch& launch) {
                    const Sums<Real<T>, 2> to{{launch.output<Real<T>>(Slot::dbias),
                                               launch.output<Real<T>>(Slot::dweight)},
                                              static_cast<Real<T>*>(launch.scratch)};
                    enqueue(launch, columns.grid(), kernel, columns, act, arguments_of<T>(launch),
                            launch.output<T>(g_slot), to);
                    finish_sums(launch, to, columns.row_blocks(), e.channels);
                  },
                  Sums<Real<T>, 2>::scratch_bytes(columns.row_blocks(), e.channels)};
  };
  return with_activation(problem.input().dtype, e.channels, Activation::of(problem.attrs), make);
}

Kernel second_pass(const Problem& problem, const Gpu& gpu, bool own_moments = true) {
  const Extents e = problem.input().extents();
  const bool staged = is_staged(problem);
  const int g_slot = problem.output(Slot::dsum).present() ? Slot::dsum : Slot::dx;
  const auto make = [&]<class T, int N>(auto act) {
    const auto kernel = spread_gradients<T, N, decltype(act)>;
    const Columns columns =
        Columns::to_stream(e.rows(), e.channels / N, resident_blocks(gpu, kernel));
    return Kernel{[=](const Launch& launch) {
      Arguments<T> arguments = arguments_of<T>(launch);
      if (staged) arguments.dy = launch.output<T>(g_slot);
      enqueue(launch, columns.grid(), kernel, columns, act, arguments,
              launch.output<Real<T>>(Slot::dbias), launch.output<Real<T>>(Slot::dweight),
              static_cast<Real<T>>(own_moments ? -1.0 / e.rows() : 0), launch.output<T>(Slot::dx));
    }};
  };
  return with_activation(problem.input().dtype, e.channels,
                         staged ? Activation{} : Activation::of(problem.attrs), make);
}

template <class R>
__global__ void fix_moments(int64_t channels, R eps, const R* mean, const R* variance, R* moments) {
  await_inputs();
  const int64_t c = thread_index();
  if (c >= channels) return;
  moments[c] = mean[c];
  moments[channels + c] = rsqrt(variance[c] + eps);
}

Kernel batch_norm_inference_grad_kernel(const Problem& problem, const Gpu& gpu) {
  const int64_t channels = problem.input().shape[1];
  const double eps = problem.attrs.get<NormSettings>().eps;
  const Kernel moments = with_any_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(channels), fix_moments<Real<T>>, channels,
              static_cast<Real<T>>(eps), launch.input<Real<T>>(0), launch.input<Real<T>>(1),
              launch.output<Real<T>>());
    }};
  });
  // Without an activation the bias makes no difference, so the weight stands in for it.
  const Problem plain{&batch_norm_grad_op, {}, {problem.input()}, problem.outputs};
  return chained({{moments, {input_at(3), input_at(4)}, {temporary_at(0)}},
                  {in_turn(first_pass(plain, gpu), second_pass(plain, gpu, false)),
                   {input_at(0), input_at(1), input_at(2), input_at(2), temporary_at(0)},
                   {output_at(0), output_at(1), output_at(2)}}},
                 {2 * problem.input(2).bytes()});
}

Kernel batch_norm_grad_kernel(const Problem& problem, const Gpu& gpu) {
  const Kernel sums = first_pass(problem, gpu);
  return problem.output(Slot::dx).present() ? in_turn(sums, second_pass(problem, gpu)) : sums;
}

const KernelDefs kernels{{&batch_norm_grad_op, own<batch_norm_grad_kernel>},
                         {&batch_norm_inference_grad_op, own<batch_norm_inference_grad_kernel>}};

}  // namespace
}  // namespace convolt::cuda
