// Convolutions, matrix products and broadcast products as one dot product for each output. A tiny
// problem is bound by latency, not by arithmetic, so each sum is split over as many threads as the
// GPU has to spare.
//
// A `Terms` type says what to sum, in runs whose factors lie at even steps: `output(index)` locates
// an output, and `run(output, i)` its run i. Finding a run costs as much as ten terms.

#include <bit>

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/window.cuh"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/linear.hpp"
#include "ops/nn/pool.hpp"
#include "ops/tensor/batched_product.hpp"

namespace convolt::cuda {
namespace {

/// Term j multiplies what lies j steps after `a` in input 0, and after `b` in input 1. Those
/// outside [first, end) lie in the padding.
struct Run {
  int64_t a;
  int64_t b;
  int first;
  int end;
};

/// What the runs of all outputs share.
struct Runs {
  int64_t count;
  int64_t length;
  int64_t a_step;
  int64_t b_step;
};

struct MatrixTerms {
  Runs runs;
  Divisor columns;
  int64_t a_row, b_column;

  explicit MatrixTerms(const MatrixProduct& p)
      : runs{1, p.k, p.transposed_a ? p.m : 1, p.transposed_b ? 1 : p.n},
        columns(p.n),
        a_row(p.transposed_a ? 1 : p.k),
        b_column(p.transposed_b ? p.k : 1) {}

  __device__ Run output(int64_t index) const {
    const int column = columns.peel(index);
    return {index * a_row, column * b_column, 0, static_cast<int>(runs.length)};
  }

  __device__ Run run(const Run& only, int) const { return only; }
};

struct BatchedTerms : MatrixTerms {
  Divisor outputs;  ///< Of one example.
  int64_t a_size, b_size;

  explicit BatchedTerms(const MatrixProduct& p)
      : MatrixTerms(p), outputs(p.m * p.n), a_size(p.m * p.k), b_size(p.k * p.n) {}

  __device__ Run output(int64_t index) const {
    Run only = MatrixTerms::output(outputs.peel(index));
    only.a += index * a_size;
    only.b += index * b_size;
    return only;
  }
};

struct ConvTerms {
  Runs runs{};
  Geometry g;
  Divisor group_inputs;   ///< Channels of x in a group.
  Divisor group_outputs;  ///< Channels of y in a group.
  Places weights;         ///< With the output channel as `n`.

  explicit ConvTerms(const Convolution& conv)
      : g(conv.window, conv.x.shape[1], conv.y.shape[1]),
        group_inputs(conv.weight.shape[1]),
        group_outputs(conv.y.shape[1] / conv.groups),
        weights(conv.window, &WindowAxis::kernel, conv.weight.shape[1]) {}

  __device__ int first_input(int out_channel) const {
    return group_outputs.quotient(out_channel) * group_inputs.value();
  }
};

/// A run has the channels of a tap, or of a row of taps where those are neighbours in x.
struct ForwardTerms : ConvTerms {
  int taps;  ///< In a run.
  Divisor runs_across;

  explicit ForwardTerms(const Convolution& conv)
      : ConvTerms(conv),
        taps(conv.groups == 1 && g.width.dilation == 1 ? g.width.kernel : 1),
        runs_across(g.width.kernel / taps) {
    runs = {conv.window.volume() / taps, taps * conv.weight.shape[1], 1, 1};
  }

  __device__ Place output(int64_t index) const { return g.outputs.at(index); }

  __device__ Run run(const Place& o, int i) const {
    const int64_t b = (o.column * runs.count + i) * runs.length;
    const int x = g.width.source(o.x, runs_across.peel(i));
    const int y = g.height.source(o.y, weights.height.peel(i));
    const int z = g.depth.source(o.z, i);
    const auto up_to = [&](int tap) { return min(max(tap, 0), taps) * group_inputs.value(); };
    return {g.inputs.index(o.n, z, y, x, first_input(o.column)), b, up_to(-x),
            g.depth.holds(z) && g.height.holds(y) ? up_to(g.width.in - x) : 0};
  }
};

/// A run has the output channels of a group at one tap.
struct DataGradTerms : ConvTerms {
  explicit DataGradTerms(const Convolution& conv) : ConvTerms(conv) {
    runs = {conv.window.volume(), group_outputs.value(), 1, conv.weight.size() / conv.y.shape[1]};
  }

  __device__ Place output(int64_t index) const { return g.inputs.at(index); }

  __device__ Run run(const Place& in, int i) const {
    int group = in.column;
    const int channel = group_inputs.peel(group);
    const int k = group * group_outputs.value();
    const int64_t b = k * runs.b_step + i * group_inputs.value() + channel;
    const int x = g.width.reader(in.x, weights.width.peel(i));
    const int y = g.height.reader(in.y, weights.height.peel(i));
    const int z = g.depth.reader(in.z, i);
    return {g.outputs.index(in.n, z, y, x, k), b, 0, (z | y | x) >= 0 ? group_outputs.value() : 0};
  }
};

/// A run has a row of dy.
struct WeightGradTerms : ConvTerms {
  explicit WeightGradTerms(const Convolution& conv) : ConvTerms(conv) {
    runs = {conv.y.extents().rows() / g.width.out, g.width.out, conv.y.shape[1],
            g.width.stride * conv.x.shape[1]};
  }

  __device__ Place output(int64_t index) const { return weights.at(index); }

  __device__ Run run(const Place& w, int i) const {
    const auto k = static_cast<int>(w.n);
    const int64_t a = i * runs.length * runs.a_step + k;
    const int x = g.width.source(0, w.x);
    const int y = g.height.source(g.outputs.height.peel(i), w.y);
    const int z = g.depth.source(g.outputs.depth.peel(i), w.z);
    const auto outputs_before = [&](int column) {
      return min(g.width.by_stride.quotient(max(column - x, 0) + g.width.stride - 1), g.width.out);
    };
    return {a, g.inputs.index(i, z, y, x, first_input(k) + w.column), outputs_before(0),
            g.depth.holds(z) && g.height.holds(y) ? outputs_before(g.width.in) : 0};
  }
};

/// The terms that a thread loads at a time. A run falls into pieces, which take its terms in turn.
constexpr int piece_size = 8;

struct Split {
  int64_t outputs;
  int pieces;
  Divisor pieces_in_run;
  int threads;  ///< For each output: a power of two, up to a block.
  Divisor channels;
  int64_t a_step, b_step;  ///< From one term of a piece to the next.
};

template <class T>
struct Arguments {
  const T *a, *b, *bias, *residual;
  T* output;
  const T* saved = nullptr;  ///< With it, the sum goes backward through the activation.
};

/// Where the factors of a piece's first term lie, and a bit for each term that is no padding.
template <class T>
struct Piece {
  const T *a, *b;
  unsigned terms;
};

__device__ inline int lane_of(const Split& split) { return threadIdx.x & (split.threads - 1); }

/// It reads no memory, so a thread finds its first piece while the kernel before it still runs.
template <class T, class Terms, class Output>
__device__ Piece<T> piece_at(int index, const Split& split, const Terms& terms,
                             const Output& output, const Arguments<T>& a) {
  const bool exists = index < split.pieces;
  const int first = split.pieces_in_run.peel(index);
  const Run run = terms.run(output, index);
  Piece<T> piece{a.a + run.a + first * terms.runs.a_step, a.b + run.b + first * terms.runs.b_step,
                 0};
  each<piece_size>([&](int i) {
    const int term = first + i * split.pieces_in_run.value();
    if (exists && term >= run.first && term < run.end) piece.terms |= 1U << i;
  });
  return piece;
}

/// The sum of an output's terms, in the first of its threads. The whole block calls it, each thread
/// with the piece of its lane.
template <class T, class Terms, class Output>
__device__ Real<T> dot_product(Piece<T> piece, const Split& split, const Terms& terms,
                               const Output& output, const Arguments<T>& a) {
  __shared__ Real<T> by_warp[block_threads / warp_threads];
  const int lane = lane_of(split);
  Real<T> sum = 0;
#pragma unroll 1
  for (int next = lane + split.threads;; next += split.threads) {
    T left[piece_size] = {};
    T right[piece_size] = {};
    each<piece_size>([&](int i) {
      if ((piece.terms >> i & 1) != 0) {
        left[i] = *piece.a;
        right[i] = *piece.b;
      }
      piece.a += split.a_step;
      piece.b += split.b_step;
    });
    const bool goes_on = next < split.pieces;
    if (goes_on) piece = piece_at(next, split, terms, output, a);
    each<piece_size>(
        [&](int i) { sum += static_cast<Real<T>>(left[i]) * static_cast<Real<T>>(right[i]); });
    if (!goes_on) break;
  }

  sum = sum_across(min(split.threads, warp_threads), sum);
  if (split.threads > warp_threads) {
    const int warp = threadIdx.x / warp_threads;
    if (threadIdx.x % warp_threads == 0) by_warp[warp] = sum;
    __syncthreads();
    for (int i = 1; lane == 0 && i < split.threads / warp_threads; ++i) sum += by_warp[warp + i];
  }
  return sum;
}

template <class T, class Terms>
__global__ void __launch_bounds__(block_threads)
    dot_products(Split split, Terms terms, AnyActivation act, Arguments<T> a) {
  int64_t index = thread_index() >> (__ffs(split.threads) - 1);
  const bool writes = lane_of(split) == 0 && index < split.outputs;
  index = min(index, split.outputs - 1);
  const auto output = terms.output(index);
  int64_t row = index;
  const int channel = split.channels.peel(row);
  const Piece<T> piece = piece_at(lane_of(split), split, terms, output, a);
  await_inputs();

  T bias{};
  T residual{};
  T saved{};
  if (writes && a.bias != nullptr) bias = a.bias[channel];
  if (writes && a.residual != nullptr) residual = a.residual[index];
  if (writes && a.saved != nullptr) saved = a.saved[index];
  const Real<T> sum = dot_product(piece, split, terms, output, a) + static_cast<Real<T>>(bias) +
                      static_cast<Real<T>>(residual);
  if (!writes) return;
  a.output[index] = act.activation.is_none() ? sum
                    : a.saved == nullptr     ? act(sum)
                                             : act.gradient(sum, static_cast<Real<T>>(saved));
}

/// A convolution under 2 × 2 max pooling. The four products of a window are neighbours in a block.
template <class T>
__global__ void __launch_bounds__(block_threads)
    pooled_dot_products(Split split, ForwardTerms terms, Places pooled, bool ignore_nan,
                        AnyActivation act, Arguments<T> a, uint8_t* winners) {
  __shared__ Real<T> products[block_threads];
  const int shift = __ffs(split.threads) - 1;
  const int product = threadIdx.x >> shift;
  const int64_t index = thread_index() >> (shift + 2);
  const bool writes = (threadIdx.x & (4 * split.threads - 1)) == 0 && 4 * index < split.outputs;
  Place place = pooled.at(min(index, split.outputs / 4 - 1));
  place.y = 2 * place.y + product / 2 % 2;
  place.x = 2 * place.x + product % 2;
  const Piece<T> piece = piece_at(lane_of(split), split, terms, place, a);
  await_inputs();

  const T bias = writes && a.bias != nullptr ? a.bias[place.column] : T{};
  const Real<T> sum = dot_product(piece, split, terms, place, a);
  if (lane_of(split) == 0) products[product] = sum;
  __syncthreads();
  if (!writes) return;
  int winner = 0;
  for (int tap = 1; tap < 4; ++tap) {
    if (beats(products[product + tap], products[product + winner], ignore_nan)) winner = tap;
  }
  a.output[index] = act(products[product + winner] + static_cast<Real<T>>(bias));
  if (winners != nullptr) winners[index] = winner;
}

Split split_for(const Problem& problem, const Gpu& gpu, const Runs& runs, int products = 1) {
  if (runs.count * runs.length >= (int64_t{1} << 31) - 4 * block_threads) {
    throw Error(ErrorCode::unsupported,
                "a sum of 2^31 terms is too long for " + to_string(problem));
  }
  const int64_t outputs = products * problem.output().size();
  const int64_t pieces_in_run = ceil_div(runs.length, piece_size);
  const int64_t pieces = runs.count * pieces_in_run;
  const int64_t spare = 1024 * gpu.multiprocessors / outputs;
  const auto threads = static_cast<int>(std::clamp<uint64_t>(
      std::min(std::bit_floor<uint64_t>(spare), std::bit_ceil<uint64_t>(pieces)), 1,
      block_threads / products));
  return {outputs,
          static_cast<int>(pieces),
          pieces_in_run,
          threads,
          problem.output().shape[1],
          pieces_in_run * runs.a_step,
          pieces_in_run * runs.b_step};
}

template <class T>
Arguments<T> arguments_of(const Launch& launch) {
  return {launch.input<T>(0), launch.input<T>(1), launch.input<T>(Weighted::bias),
          launch.input<T>(Weighted::residual), launch.output<T>()};
}

template <class T>
Arguments<T> activated_arguments_of(const Launch& launch) {
  return {launch.input<T>(0),
          launch.input<T>(1),
          nullptr,
          nullptr,
          launch.output<T>(),
          launch.input<T>(ActivatedDataGrad::saved)};
}

template <class Terms>
Kernel dot_kernel(const Problem& problem, const Gpu& gpu, const Terms& terms) {
  const Split split = split_for(problem, gpu, terms.runs);
  const AnyActivation act(Activation::of(problem.attrs));
  const bool is_activated =
      problem.is(activated_conv_data_grad_op) || problem.is(activated_linear_data_grad_op);
  return with_any_type(problem.output().dtype, [&]<class T>() {
    const auto arguments = is_activated ? activated_arguments_of<T> : arguments_of<T>;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(split.outputs * split.threads), dot_products<T, Terms>, split,
              terms, act, arguments(launch));
    }};
  });
}

}  // namespace

Kernel direct_conv_kernel(const Problem& problem, const Gpu& gpu) {
  const Convolution conv = Convolution::of(problem);
  if (problem.is(conv_data_grad_op) || problem.is(activated_conv_data_grad_op))
    return dot_kernel(problem, gpu, DataGradTerms(conv));
  if (problem.is(conv_weight_grad_op)) return dot_kernel(problem, gpu, WeightGradTerms(conv));
  return dot_kernel(problem, gpu, ForwardTerms(conv));
}

std::optional<Kernel> direct_conv_pool_kernel(const Problem& problem, const Gpu& gpu) {
  const PoolSettings pool = problem.attrs.get<PoolSettings>();
  if (!ConvPool::of(problem).pools_whole_squares()) return {};
  const ForwardTerms terms(Convolution::of(problem));
  const Split split = split_for(problem, gpu, terms.runs, 4);
  const Places pooled(pool.window, &WindowAxis::out, problem.output().shape[1]);
  const AnyActivation act(Activation::of(problem.attrs));
  return with_any_type(problem.output().dtype, [&]<class T>() {
    return Kernel{[=, ignore_nan = pool.ignore_nan](const Launch& launch) {
      enqueue(launch, Grid::over(split.outputs * split.threads), pooled_dot_products<T>, split,
              terms, pooled, ignore_nan, act, arguments_of<T>(launch), launch.output<uint8_t>(1));
    }};
  });
}

Kernel direct_linear_kernel(const Problem& problem, const Gpu& gpu) {
  if (problem.is(batched_product_op))
    return dot_kernel(problem, gpu, BatchedTerms(BatchedProduct::matrices(problem)));
  return dot_kernel(problem, gpu, MatrixTerms(MatrixProduct::of(problem)));
}

}  // namespace convolt::cuda
