// Convolutions, matrix products and broadcast products as one dot product for each output. A tiny
// problem is bound by latency, not by arithmetic, so each sum is split over as many threads as the
// GPU has to spare.
//
// A `Terms` type says what to sum: `output(index)` locates an output, and `term(output, i)` the
// two factors of its term i.

#include <bit>

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/window.cuh"
#include "ops/nn/conv.hpp"
#include "ops/nn/linear.hpp"
#include "ops/tensor/batched_product.hpp"

namespace convolt::cuda {
namespace {

/// In inputs 0 and 1. A term in the padding doesn't exist.
struct Factors {
  int64_t a;
  int64_t b;
  bool exist = true;
};

struct MatrixTerms {
  Divisor columns;
  int64_t a_row, a_step, b_column, b_step;

  explicit MatrixTerms(const MatrixProduct& p)
      : columns(p.n),
        a_row(p.transposed_a ? 1 : p.k),
        a_step(p.transposed_a ? p.m : 1),
        b_column(p.transposed_b ? p.k : 1),
        b_step(p.transposed_b ? 1 : p.n) {}

  __device__ Factors output(int64_t index) const {
    const int column = columns.peel(index);
    return {index * a_row, column * b_column};
  }

  __device__ Factors term(const Factors& o, int i) const {
    return {o.a + i * a_step, o.b + i * b_step};
  }
};

struct BatchedTerms {
  MatrixTerms matrix;
  Divisor outputs;  ///< Of one example.
  int64_t a_size, b_size;

  explicit BatchedTerms(const MatrixProduct& p)
      : matrix(p), outputs(p.m * p.n), a_size(p.m * p.k), b_size(p.k * p.n) {}

  __device__ Factors output(int64_t index) const {
    const Factors within = matrix.output(outputs.peel(index));
    return {index * a_size + within.a, index * b_size + within.b};
  }

  __device__ Factors term(const Factors& o, int i) const { return matrix.term(o, i); }
};

struct ConvTerms {
  Geometry g;
  Divisor group_inputs;   ///< Channels of x in a group.
  Divisor group_outputs;  ///< Channels of y in a group.
  Places weights;         ///< With the output channel as `n`.

  explicit ConvTerms(const Convolution& conv)
      : g(conv.window, conv.x.shape[1], conv.y.shape[1]),
        group_inputs(conv.weight.shape[1]),
        group_outputs(conv.y.shape[1] / conv.groups),
        weights(conv.window, &WindowAxis::kernel, conv.weight.shape[1]) {}

  /// The offset in x of what the weight at `w` multiplies for the output at `o`, as factor `a`.
  __device__ Factors source(const Place& o, const Place& w, int first_channel) const {
    const int z = g.depth.source(o.z, w.z);
    const int y = g.height.source(o.y, w.y);
    const int x = g.width.source(o.x, w.x);
    return {g.inputs.index(o.n, z, y, x, first_channel + w.column), 0,
            g.depth.holds(z) && g.height.holds(y) && g.width.holds(x)};
  }

  __device__ int first_input(int out_channel) const {
    return group_outputs.quotient(out_channel) * group_inputs.value();
  }
};

struct ForwardTerms : ConvTerms {
  using ConvTerms::ConvTerms;

  __device__ Place output(int64_t index) const { return g.outputs.at(index); }

  __device__ Factors term(const Place& o, int i) const {
    Factors factors = source(o, weights.at(i), first_input(o.column));
    factors.b = weights.index(o.column, 0, 0, 0, i);
    return factors;
  }
};

struct DataGradTerms : ConvTerms {
  Places taps;  ///< With the output channels of a group as columns.

  explicit DataGradTerms(const Convolution& conv)
      : ConvTerms(conv), taps(conv.window, &WindowAxis::kernel, group_outputs.value()) {}

  __device__ Place output(int64_t index) const { return g.inputs.at(index); }

  __device__ Factors term(const Place& in, int i) const {
    const Place tap = taps.at(i);
    int group = in.column;
    const int channel = group_inputs.peel(group);
    const int k = group * group_outputs.value() + tap.column;
    const int z = g.depth.reader(in.z, tap.z);
    const int y = g.height.reader(in.y, tap.y);
    const int x = g.width.reader(in.x, tap.x);
    return {g.outputs.index(in.n, z, y, x, k), weights.index(k, tap.z, tap.y, tap.x, channel),
            z >= 0 && y >= 0 && x >= 0};
  }
};

struct WeightGradTerms : ConvTerms {
  Places pixels;

  explicit WeightGradTerms(const Convolution& conv)
      : ConvTerms(conv), pixels(conv.window, &WindowAxis::out, 1) {}

  __device__ Place output(int64_t index) const { return weights.at(index); }

  __device__ Factors term(const Place& w, int i) const {
    const auto k = static_cast<int>(w.n);
    const Factors x = source(pixels.at(i), w, first_input(k));
    return {int64_t{i} * g.outputs.columns.value() + k, x.a, x.exist};
  }
};

struct Split {
  int64_t outputs;
  int terms;
  int threads;  ///< For each output: a power of two, up to a block.
  Divisor channels;
};

template <class T>
struct Arguments {
  const T *a, *b, *bias, *residual;
  T* output;
};

template <class T, class Terms>
__global__ void __launch_bounds__(block_threads)
    dot_products(Split split, Terms terms, AnyActivation act, Arguments<T> a) {
  __shared__ Real<T> by_warp[block_threads / warp_threads];
  int64_t index = thread_index() >> (__ffs(split.threads) - 1);
  const int lane = threadIdx.x & (split.threads - 1);
  const bool writes = lane == 0 && index < split.outputs;
  index = min(index, split.outputs - 1);
  const auto output = terms.output(index);
  int64_t row = index;
  const int channel = split.channels.peel(row);
  await_inputs();

  Real<T> sum = 0;
  if (writes && a.bias != nullptr) sum = a.bias[channel];
  if (writes && a.residual != nullptr) sum += static_cast<Real<T>>(a.residual[index]);
  constexpr int depth = 4;
  for (int first = lane; first < split.terms; first += depth * split.threads) {
    T left[depth] = {};
    T right[depth] = {};
    each<depth>([&](int i) {
      const int term = first + i * split.threads;
      const Factors at = terms.term(output, term);
      if (term >= split.terms || !at.exist) return;
      left[i] = a.a[at.a];
      right[i] = a.b[at.b];
    });
    each<depth>(
        [&](int i) { sum += static_cast<Real<T>>(left[i]) * static_cast<Real<T>>(right[i]); });
  }

  sum = sum_across(min(split.threads, warp_threads), sum);
  if (split.threads > warp_threads) {
    const int warp = threadIdx.x / warp_threads;
    if (threadIdx.x % warp_threads == 0) by_warp[warp] = sum;
    __syncthreads();
    for (int i = 1; writes && i < split.threads / warp_threads; ++i) sum += by_warp[warp + i];
  }
  if (writes) a.output[index] = act.activation.is_none() ? sum : act(sum);
}

template <class Terms>
Kernel dot_kernel(const Problem& problem, const Gpu& gpu, const Terms& terms, int64_t term_count) {
  if (term_count >= (int64_t{1} << 31) - 4 * block_threads) {
    throw Error(ErrorCode::unsupported,
                "a sum of 2^31 terms is too long for " + to_string(problem));
  }
  const TensorType& type = problem.output();
  const int64_t spare = 1024 * gpu.multiprocessors / type.size();
  const auto threads = static_cast<int>(std::clamp<uint64_t>(
      std::min(std::bit_floor<uint64_t>(spare), std::bit_ceil<uint64_t>(ceil_div(term_count, 4))),
      1, block_threads));
  const Split split{type.size(), static_cast<int>(term_count), threads, type.shape[1]};
  const AnyActivation act(Activation::of(problem.attrs));
  return with_any_type(type.dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      const Arguments<T> arguments{launch.input<T>(0), launch.input<T>(1),
                                   launch.input<T>(Weighted::bias),
                                   launch.input<T>(Weighted::residual), launch.output<T>()};
      enqueue(launch, Grid::over(split.outputs * split.threads), dot_products<T, Terms>, split,
              terms, act, arguments);
    }};
  });
}

}  // namespace

Kernel direct_conv_kernel(const Problem& problem, const Gpu& gpu) {
  const Convolution conv = Convolution::of(problem);
  const int64_t volume = conv.window.volume();
  if (problem.is(conv_data_grad_op)) {
    return dot_kernel(problem, gpu, DataGradTerms(conv), volume * conv.y.shape[1] / conv.groups);
  }
  if (problem.is(conv_weight_grad_op)) {
    return dot_kernel(problem, gpu, WeightGradTerms(conv), conv.y.extents().rows());
  }
  return dot_kernel(problem, gpu, ForwardTerms(conv), volume * conv.weight.shape[1]);
}

Kernel direct_linear_kernel(const Problem& problem, const Gpu& gpu) {
  if (problem.is(batched_product_op)) {
    const MatrixProduct each = BatchedProduct::matrices(problem);
    return dot_kernel(problem, gpu, BatchedTerms(each), each.k);
  }
  const MatrixProduct product = MatrixProduct::of(problem);
  return dot_kernel(problem, gpu, MatrixTerms(product), product.k);
}

}  // namespace convolt::cuda
