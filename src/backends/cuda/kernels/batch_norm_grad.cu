// Batch norm's backward pass, in two passes over the data. With g the gradient of what the
// activation read, the first sums g and g × the normalised x, which are the gradients of the bias
// and the weight. The second takes their share out of g.

#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/curves.cuh"
#include "ops/batch_norm.hpp"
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
  const float* weight;
  const float* bias;
  const float* moments;
};

/// What the forward pass did to a thread's channels, to the bit.
template <int N>
struct Normalizer {
  Floats<N> mean;
  Floats<N> scale;
  Floats<N> shift;

  template <class T>
  __device__ Normalizer(const Columns& columns, const Arguments<T>& a)
      : mean(load<N>(a.moments, columns.column()).floats()),
        scale(load<N>(a.weight, columns.column()).floats()),
        shift(load<N>(a.bias, columns.column()).floats()) {
    const Floats<N> factor = inverse_std(columns, a);
    each<N>([&](int i) {
      scale[i] *= factor[i];
      shift[i] = fmaf(-mean[i], scale[i], shift[i]);
    });
  }

  template <class T>
  __device__ static Floats<N> inverse_std(const Columns& columns, const Arguments<T>& a) {
    return load<N>(a.moments, columns.packs() + columns.column()).floats();
  }

  __device__ float operator()(int i, float x) const { return fmaf(x, scale[i], shift[i]); }
};

/// `Staged` is for a g that takes more than dy and x to find. It is then written to `g`, so that
/// the second pass needn't read all that again.
template <class T, int N, class Curve, bool Staged>
__global__ void __launch_bounds__(block_threads, 2)
    sum_gradients(Columns columns, Curve curve, Arguments<T> a, T* g, Sums<float, 2> to) {
  await_inputs();
  const Normalizer<N> normalizer(columns, a);
  Floats<N> sums[2] = {};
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
    Floats<N> values = fetched.dy.floats();
    const Floats<N> x = fetched.x.floats();
    if (Staged) {
      const Floats<N> more = fetched.more_dy.floats();
      each<N>([&](int i) { values[i] += more[i]; });
    }
    if (Staged && a.passed != nullptr) {
      each<N>([&](int i) { values[i] = (fetched.passed >> i & 1) != 0 ? values[i] : 0; });
    } else if (Staged && a.y != nullptr) {
      const Floats<N> y = fetched.y.floats();
      each<N>([&](int i) { values[i] = curve.gradient(values[i], y[i]); });
    } else {
      each<N>(
          [&](int i) { values[i] = curve.gradient_from_input(values[i], normalizer(i, x[i])); });
    }
    each<N>([&](int i) {
      sums[0][i] += values[i];
      sums[1][i] += values[i] * (x[i] - normalizer.mean[i]);
    });
    if (Staged && g != nullptr) store(g, index, values);
  });
  const Floats<N> inverse_std = Normalizer<N>::inverse_std(columns, a);
  each<N>([&](int i) { sums[1][i] *= inverse_std[i]; });
  hand_over(columns, sums, to);
}

/// `a.dy` may be `dx`.
template <class T, int N, class Curve>
__global__ void __launch_bounds__(block_threads, 2)
    spread_gradients(Columns columns, Curve curve, Arguments<T> a, const float* dbias,
                     const float* dweight, T* dx) {
  await_inputs();
  const Normalizer<N> normalizer(columns, a);
  // dx = scale × g + slope × x + offset
  Floats<N> slope = load<N>(dweight, columns.column()).floats();
  Floats<N> offset = load<N>(dbias, columns.column()).floats();
  const Floats<N> inverse_std = Normalizer<N>::inverse_std(columns, a);
  const float share = -1 / static_cast<float>(columns.rows());
  each<N>([&](int i) {
    slope[i] *= share * normalizer.scale[i] * inverse_std[i];
    offset[i] = share * normalizer.scale[i] * offset[i] - slope[i] * normalizer.mean[i];
  });
  struct Fetched {
    Packed<T, N> dy, x;
  };
  columns.walk<4>(
      [&](int64_t index) {
        return Fetched{load<N>(a.dy, index), load<N>(a.x, index)};
      },
      [&](int64_t index, const Fetched& fetched) {
        Floats<N> values = fetched.dy.floats();
        const Floats<N> x = fetched.x.floats();
        each<N>([&](int i) {
          const float g = curve.gradient_from_input(values[i], normalizer(i, x[i]));
          values[i] = fmaf(normalizer.scale[i], g, fmaf(slope[i], x[i], offset[i]));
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
          launch.input<float>(Slot::weight),
          launch.input<float>(Slot::bias),
          launch.input<float>(Slot::moments)};
}

bool is_staged(const Problem& problem) {
  return problem.input(Slot::more_dy).present() || problem.output(Slot::dsum).present();
}

Kernel first_pass(const Problem& problem, const Gpu& gpu) {
  const Extents e = problem.input().extents();
  const auto make = [&]<class T, int N>(auto curve) {
    using Curve = decltype(curve);
    const auto kernel =
        is_staged(problem) ? sum_gradients<T, N, Curve, true> : sum_gradients<T, N, Curve, false>;
    const Columns columns = Columns::to_sum(e.rows(), e.channels / N, resident_blocks(gpu, kernel));
    const int g_slot = problem.output(Slot::dsum).present() ? Slot::dsum : Slot::dx;
    return Kernel{[=](const Launch& launch) {
                    const Sums<float, 2> to{
                        {launch.output<float>(Slot::dbias), launch.output<float>(Slot::dweight)},
                        static_cast<float*>(launch.scratch)};
                    enqueue(launch, columns.grid(), kernel, columns, curve, arguments_of<T>(launch),
                            launch.output<T>(g_slot), to);
                    finish_sums(launch, to, columns.row_blocks(), e.channels);
                  },
                  Sums<float, 2>::scratch_bytes(columns.row_blocks(), e.channels)};
  };
  return with_curve(problem.input().dtype, e.channels, Activation::of(problem.attrs), make);
}

Kernel second_pass(const Problem& problem, const Gpu& gpu) {
  const Extents e = problem.input().extents();
  const bool staged = is_staged(problem);
  const int g_slot = problem.output(Slot::dsum).present() ? Slot::dsum : Slot::dx;
  const auto make = [&]<class T, int N>(auto curve) {
    const auto kernel = spread_gradients<T, N, decltype(curve)>;
    const Columns columns =
        Columns::to_stream(e.rows(), e.channels / N, resident_blocks(gpu, kernel));
    return Kernel{[=](const Launch& launch) {
      Arguments<T> arguments = arguments_of<T>(launch);
      if (staged) arguments.dy = launch.output<T>(g_slot);
      enqueue(launch, columns.grid(), kernel, columns, curve, arguments,
              launch.output<float>(Slot::dbias), launch.output<float>(Slot::dweight),
              launch.output<T>(Slot::dx));
    }};
  };
  return with_curve(problem.input().dtype, e.channels,
                    staged ? Activation{} : Activation::of(problem.attrs), make);
}

}  // namespace

Kernel batch_norm_grad_kernel(const Problem& problem, const Gpu& gpu) {
  const Kernel sums = first_pass(problem, gpu);
  return problem.output(Slot::dx).present() ? in_turn(sums, second_pass(problem, gpu)) : sums;
}

}  // namespace convolt::cuda
