// Activations, sums of two tensors, biases, and their gradients.

#include "backends/cuda/generated/kernel.hpp"
#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/column_sums.cuh"
#include "ops/formula/formula.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/conv_transpose.hpp"
#include "ops/nn/weighted.hpp"
#include "ops/tensor/add.hpp"

namespace convolt::cuda {
namespace {

/// y = act(x + bias + other), where bias and other may be null and y may be x.
template <class T, int N, class Act>
__global__ void activate(int64_t count, Divisor columns, Act act, const T* x, const T* bias,
                         const T* other, T* y) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  Reals<T, N> values = load<N>(x, index).floats();
  const auto add = [&](const Reals<T, N>& more) { each<N>([&](int i) { values[i] += more[i]; }); };
  if (other != nullptr) add(load<N>(other, index).floats());
  if (int64_t row = index; bias != nullptr) add(load<N>(bias, columns.peel(row)).floats());
  each<N>([&](int i) { values[i] = act(values[i]); });
  store(y, index, values);
}

template <class T, int N>
struct Slopes {
  Packed<T, N> dy, saved;

  template <class Act>
  __device__ Reals<T, N> through(const Act& act) const {
    Reals<T, N> values = dy.floats();
    const Reals<T, N> kept = saved.floats();
    each<N>([&](int i) { values[i] = act.gradient(values[i], kept[i]); });
    return values;
  }
};

template <class T, int N, class Act>
__global__ void activate_back(int64_t count, Act act, const T* dy, const T* saved, T* dx) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  store(dx, index, Slopes<T, N>{load<N>(dy, index), load<N>(saved, index)}.through(act));
}

template <class T, int N, class Act>
__global__ void __launch_bounds__(block_threads)
    activate_back_and_sum(Columns columns, Act act, const T* dy, const T* saved, T* dx,
                          Sums<T, 1> to) {
  await_inputs();
  Reals<T, N> sums[1] = {};
  columns.walk<4>(
      [&](int64_t index) {
        return Slopes<T, N>{load<N>(dy, index), load<N>(saved, index)};
      },
      [&](int64_t index, const Slopes<T, N>& fetched) {
        const Reals<T, N> values = fetched.through(act);
        each<N>([&](int i) { sums[0][i] += values[i]; });
        store(dx, index, values);
      });
  hand_over(columns, sums, to);
}

/// `with_activation`, with tanh among those that have code of their own.
template <class Maker>
Kernel with_more_activations(const Problem& problem, int64_t run, const Maker& make) {
  const Activation activation = Activation::of(problem.attrs);
  return with_activation(problem.output().dtype, run, activation, [&]<class T, int N>(auto act) {
    if constexpr (N > 1 && std::is_same_v<decltype(act), AnyActivation>) {
      if (activation.kind == Activation::Kind::tanh)
        return make.template operator()<T, N>(Tanh<T>{});
    }
    return make.template operator()<T, N>(act);
  });
}

/// Which operands of a launch `activate` reads.
struct Sources {
  static constexpr int none = 99;
  bool in_place = false;
  int bias = none;
  int other = none;
};

Kernel activate_kernel(const Problem& problem, Sources sources) {
  const TensorType& type = problem.output();
  // Without a bias the channels don't matter, nor does the layout.
  const bool by_channel = problem.input(sources.bias).present();
  const int64_t run = by_channel ? type.shape[1] : type.size();
  return with_more_activations(problem, run, [&]<class T, int N>(auto act) {
    const int64_t count = type.size() / N;
    const Divisor columns(by_channel ? run / N : 1);
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), activate<T, N, decltype(act)>, count, columns, act,
              sources.in_place ? launch.output<T>() : launch.input<T>(),
              launch.input<T>(sources.bias), launch.input<T>(sources.other), launch.output<T>());
    }};
  });
}

Kernel activation_grad_with_sums(const Problem& problem, const Gpu& gpu) {
  const Extents e = problem.output().extents();
  const auto make = [&]<class T, int N>(auto act) {
    const auto kernel = activate_back_and_sum<T, N, decltype(act)>;
    const Columns columns = Columns::to_sum(e.rows(), e.channels / N, resident_blocks(gpu, kernel));
    return Kernel{
        [=](const Launch& launch) {
          const Sums<T, 1> to{{launch.output<T>(1)}, static_cast<Real<T>*>(launch.scratch)};
          enqueue(launch, columns.grid(), kernel, columns, act, launch.input<T>(0),
                  launch.input<T>(1), launch.output<T>(), to);
          finish_sums(launch, to, columns.row_blocks(), e.channels);
        },
        Sums<T, 1>::scratch_bytes(columns.row_blocks(), e.channels)};
  };
  return with_activation(problem.output().dtype, e.channels, Activation::of(problem.attrs), make);
}

/// Whether the kernels here would be slow, for want of packs or of code for its activation. One
/// that also sums has few threads, and so is slow sooner.
bool lacks_own_code(const Problem& problem) {
  const Activation activation = Activation::of(problem.attrs);
  const TensorType& type =
      problem.input().rank() > problem.output().rank() ? problem.input() : problem.output();
  return (is_large(type) || (problem.output(1).present() && type.size() >= 1 << 16)) &&
         type.lies_as(Layout::channels_last) &&
         (!activation.is_common() || type.extents().channels % 8 != 0);
}

Kernel generated_epilogue(const Problem& problem, const Gpu& gpu) {
  Types inputs{problem.output()};
  Stage stage{.inputs = {output_at(0)}, .outputs = {output_at(0)}};
  for (const int slot : {Weighted::bias, Weighted::residual}) {
    if (!problem.input(slot).present()) continue;
    inputs.push_back(problem.input(slot));
    stage.inputs.push_back(input_at(slot));
  }
  FormulaBuilder builder(inputs);
  Term sum = builder.input();
  for (int slot = 1; slot < std::ssize(inputs); ++slot) sum = sum + builder.input(slot);
  const Formula formula = builder.finish({}, {Activation::of(problem.attrs).formula(sum)});
  stage.kernel = formula_kernel({&formula_op, formula, inputs, {problem.output()}}, gpu);
  return chained({stage});
}

}  // namespace

const void* any_kernel() {
  return reinterpret_cast<const void*>(activate<float, 1, AnyActivation>);
}

static Kernel activation_kernel(const Problem& problem, const Gpu&) {
  return activate_kernel(problem, {});
}

static Kernel add_kernel(const Problem& problem, const Gpu&) {
  return activate_kernel(problem, {.other = 1});
}

static Kernel add_bias_kernel(const Problem& problem, const Gpu&) {
  return activate_kernel(problem, {.bias = 1});
}

Kernel epilogue_kernel(const Problem& problem, const Gpu& gpu) {
  if (lacks_own_code(problem)) return generated_epilogue(problem, gpu);
  return activate_kernel(problem, {true, Weighted::bias, Weighted::residual});
}

static Kernel activation_grad_kernel(const Problem& problem, const Gpu& gpu) {
  if (problem.output(1).present()) return activation_grad_with_sums(problem, gpu);
  const int64_t size = problem.output().size();
  return with_more_activations(problem, size, [&]<class T, int N>(auto act) {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(size / N), activate_back<T, N, decltype(act)>, size / N, act,
              launch.input<T>(0), launch.input<T>(1), launch.output<T>());
    }};
  });
}

static Kernel per_channel_sum_kernel(const Problem& problem, const Gpu& gpu) {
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
    const PowerSums<T, N, Real<T>, 2> sum(e, gpu);
    return Kernel{[=](const Launch& launch) {
                    sum(launch, launch.output<T>(), nullptr, launch.output<Real<T>>(Conv::sums),
                        launch.scratch);
                  },
                  sum.scratch_bytes()};
  });
}

const KernelDefs kernels{
    {&activation_op, own<activation_kernel>, Layouts::either, lacks_own_code},
    {&activation_grad_op, own<activation_grad_kernel>, Layouts::channels_last, lacks_own_code},
    {&add_op, own<add_kernel>, Layouts::either, lacks_own_code},
    {&add_bias_op, own<add_bias_kernel>, Layouts::channels_last, lacks_own_code},
    {&per_channel_sum_op, own<per_channel_sum_kernel>, Layouts::channels_last, lacks_own_code}};

}  // namespace convolt::cuda
