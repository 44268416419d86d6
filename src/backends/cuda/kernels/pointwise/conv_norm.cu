// The small matrices of ops/nn/conv_norm.hpp, in float32. Each pass ends in one large product.

#include "ops/nn/conv_norm.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/kernels/pointwise/product.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"
#include "ops/nn/batch_norm.hpp"

namespace convolt::cuda {
namespace {

/// `Rows` rows of a product of two small matrices, by one block. A thread takes some neighbouring
/// columns and some groups of eight terms, so the right factor has at most 1024 columns.
template <int Rows, class Right>
class SmallProduct {
 public:
  /// `fetch_left(group)` loads what it needs and returns an object that gives the left
  /// factor's entry for (row, term within the group).
  template <class FetchLeft>
  __device__ SmallProduct(const FetchLeft& fetch_left, const Right* right, int depth, int columns)
      : columns_(columns), lanes_(min(block_threads / (columns / N), depth / 8)) {
    __shared__ __align__(16) float partials[block_threads * N * Rows];
    partials_ = partials;
    const int packs = columns / N, pack = threadIdx.x % packs, lane = threadIdx.x / packs;
    struct Terms {
      decltype(fetch_left(0)) left;
      Packed<Right, N> right[8];
    };
    const auto fetch = [&](int group) {
      group = min(group, depth / 8 - 1);
      Terms terms{fetch_left(group)};
      each<8>([&](int j) { terms.right[j] = load<N>(right, (8 * group + j) * packs + pack); });
      return terms;
    };
    if (lane < lanes_) {
      Floats<N> sums[Rows] = {};
      Terms next = fetch(lane);
      for (int group = lane; group < depth / 8; group += lanes_) {
        const Terms terms = next;
        next = fetch(group + lanes_);
        each<8>([&](int j) {
          const Floats<N> values = terms.right[j].floats();
          each<Rows>([&](int r) {
            const float factor = terms.left(r, j);
            each<N>([&](int i) { sums[r][i] += factor * values[i]; });
          });
        });
      }
      each<Rows>([&](int r) { store(partials, (lane * Rows + r) * packs + pack, sums[r]); });
    }
    __syncthreads();
  }

  /// Four neighbouring entries of the result.
  __device__ Floats<4> operator()(int row, int pack) const {
    Floats<4> sum{};
#pragma unroll 4
    for (int lane = 0; lane < lanes_; ++lane) {
      const Floats<4> part = load<4>(partials_ + (lane * Rows + row) * columns_, pack).floats();
      each<4>([&](int i) { sum[i] += part[i]; });
    }
    return sum;
  }

 private:
  static constexpr int N = full_width<Right>;
  int columns_, lanes_;
  const float* partials_;
};

constexpr int most_inputs = block_threads * full_width<float>;

template <class T>
struct Forward {
  int in, out;
  float eps, momentum, unbias;
  const T *weight, *bias;
  const float *norm_weight, *norm_bias, *x_covariance, *x_mean;
  float *inverse_std, *z_covariance, *new_mean, *new_var, *affine;
};

/// Eight terms of each of a block's rows of W.
template <class T>
struct FilterTerms {
  Packed<T, 8> rows[8];

  __device__ float operator()(int row, int term) const { return rows[row].unpacked()[term]; }
};

/// The moments of z, and the scale and shift that turn W x into the norm's result. A block takes
/// eight channels of z, and finishes with a warp for each.
template <class T>
__global__ void __launch_bounds__(block_threads) find_moments(Forward<T> a) {
  await_inputs();
  const auto fetch_filters = [&](int group) {
    FilterTerms<T> terms;
    each<8>([&](int r) { terms.rows[r] = load<8>(a.weight + (8 * blockIdx.x + r) * a.in, group); });
    return terms;
  };
  const SmallProduct<8, float> covariance(fetch_filters, a.x_covariance, a.in, a.in);

  const int row = threadIdx.x / warp_threads, lane = threadIdx.x % warp_threads;
  const int k = 8 * blockIdx.x + row;
  float mean = 0, variance = 0;
  for (int pack = lane; pack < a.in / 4; pack += warp_threads) {
    const Floats<4> weight = load<4>(a.weight + k * a.in, pack).floats();
    const Floats<4> x_mean = load<4>(a.x_mean, pack).floats();
    const Floats<4> with_x = covariance(row, pack);
    each<4>([&](int c) {
      mean += weight[c] * x_mean[c];
      variance += weight[c] * with_x[c];
    });
    store(a.z_covariance + k * a.in, pack, with_x);
  }
  mean = sum_across(warp_threads, mean);
  variance = sum_across(warp_threads, variance);
  if (lane != 0) return;
  if (variance < 0) variance = 0;
  const float inverse_std = rsqrt(variance + a.eps);
  const float scale = a.norm_weight[k] * inverse_std;
  const float shift = fma(-mean, scale, a.norm_bias[k]);
  if (a.bias != nullptr) mean += static_cast<float>(a.bias[k]);
  const float old_mean = a.new_mean[k], old_var = a.new_var[k];
  a.inverse_std[k] = inverse_std;
  a.affine[k] = scale;
  a.affine[a.out + k] = shift;
  a.new_mean[k] = old_mean + a.momentum * (mean - old_mean);
  a.new_var[k] = old_var + a.momentum * (variance * a.unbias - old_var);
}

template <class T>
struct Backward {
  int in, out;
  float rows;
  const T* weight;
  const float *norm_weight, *inverse_std, *z_covariance, *x_mean, *g_covariance, *g_mean;
  T *dweight, *dbias;
  float *dnorm_weight, *dnorm_bias;
  float *scale, *slope;  ///< By channel of z; scratch memory, as are the next two.
  float* affine;
  T* matrix;  ///< in × (out + in): what multiplies g and x to give dx.
};

/// A warp for each channel of z.
template <class T>
__global__ void __launch_bounds__(block_threads) find_parameter_gradients(Backward<T> a) {
  await_inputs();
  const int k = static_cast<int>(thread_index() / warp_threads);
  const int lane = threadIdx.x % warp_threads;
  const float inverse_std = a.inverse_std[k];
  const float scale = a.norm_weight[k] * inverse_std;
  const float g_mean = a.g_mean[k];
  const int first = k * a.in / 4, end = first + a.in / 4;
  float with_z = 0;
  for (int i = first + lane; i < end; i += warp_threads) {
    const Floats<4> weight = load<4>(a.weight, i).floats();
    const Floats<4> with_x = load<4>(a.g_covariance, i).floats();
    each<4>([&](int c) { with_z += weight[c] * with_x[c]; });
  }
  const float with_normal = sum_across(warp_threads, with_z) * inverse_std;
  const float slope = -scale * inverse_std * with_normal;
  for (int i = first + lane; i < end && a.dweight != nullptr; i += warp_threads) {
    Floats<4> values = load<4>(a.g_covariance, i).floats();
    const Floats<4> of_z = load<4>(a.z_covariance, i).floats();
    each<4>([&](int c) { values[c] = a.rows * (scale * values[c] + slope * of_z[c]); });
    store(a.dweight, i, values);
  }
  if (lane != 0) return;
  a.scale[k] = scale;
  a.slope[k] = slope;
  if (a.dbias != nullptr) a.dbias[k] = 0.0F;
  if (a.dnorm_weight != nullptr) a.dnorm_weight[k] = a.rows * with_normal;
  if (a.dnorm_bias != nullptr) a.dnorm_bias[k] = a.rows * g_mean;
}

/// Eight terms of a block's two rows of Wᵀ times a factor for each channel of z.
template <class T>
struct ColumnTerms {
  Packed<T, 2> terms[8];
  Floats<8> factors;

  __device__ ColumnTerms(const Backward<T>& a, const float* by_channel, int group)
      : factors(load<8>(by_channel, group).floats()) {
    each<8>([&](int j) { terms[j] = load<2>(a.weight + (8 * group + j) * a.in, blockIdx.x); });
  }

  __device__ float operator()(int row, int term) const {
    return terms[term].floats()[row] * factors[term];
  }
};

/// Row c of the matrix is column c of W times the scales, and then row c of Wᵀ slope W. Those may
/// be of any size, so a block moves its two rows to the top of float16's range by a power of two,
/// which the product's scale undoes. Its shift takes out the means of g and x by the matrix as it
/// is rounded: the rounding's error is then not multiplied by a large mean.
template <class T>
__global__ void __launch_bounds__(block_threads) find_input_matrix(Backward<T> a) {
  await_inputs();
  const SmallProduct<2, T> for_x([&](int group) { return ColumnTerms(a, a.slope, group); },
                                 a.weight, a.out, a.in);
  // Calls `visit(row, pack, entries, means)` for this thread's packs of four.
  const auto for_each_pack = [&](const auto& visit) {
    for (int group = threadIdx.x; group < a.out / 8; group += block_threads) {
      const ColumnTerms for_g(a, a.scale, group);
      const Floats<4> means[2] = {load<4>(a.g_mean, 2 * group).floats(),
                                  load<4>(a.g_mean, 2 * group + 1).floats()};
      each<4>([&](int i) {
        Floats<4> entries;
        each<4>([&](int j) { entries[j] = for_g(i / 2, i % 2 * 4 + j); });
        visit(i / 2, 2 * group + i % 2, entries, means[i % 2]);
      });
    }
    // From the other end of the block, whose threads had the least to do.
    for (int pack = block_threads - 1 - threadIdx.x; pack < a.in / 4; pack += block_threads) {
      const Floats<4> means = load<4>(a.x_mean, pack).floats();
      each<2>([&](int row) { visit(row, a.out / 4 + pack, for_x(row, pack), means); });
    }
  };
  float largest = 0;
  for_each_pack([&](int, int, const Floats<4>& entries, const Floats<4>&) {
    each<4>([&](int i) { largest = fmaxf(largest, fabsf(entries[i])); });
  });
  largest = across_warps(block_threads, largest, [](float p, float q) { return fmaxf(p, q); });
  const int exponent = min(max(ilogbf(largest), -100), 100) - 14;
  const float factor = ldexpf(1, -exponent);
  float offsets[2] = {};
  for_each_pack([&](int row, int pack, Floats<4> entries, const Floats<4>& means) {
    each<4>([&](int i) { entries[i] *= factor; });
    const Packed<T, 4> stored = rounded<T>(entries);
    store(a.matrix + (2 * blockIdx.x + row) * (a.out + a.in), pack, stored);
    each<4>([&](int i) { offsets[row] += stored.floats()[i] * means[i]; });
  });
  each<2>([&](int row) {
    const float offset =
        across_warps(block_threads, offsets[row], [](float p, float q) { return p + q; });
    if (threadIdx.x != 0) return;
    a.affine[2 * blockIdx.x + row] = ldexpf(1, exponent);
    a.affine[a.in + 2 * blockIdx.x + row] = ldexpf(-offset, exponent);
  });
}

template <class T>
std::vector<Candidate> forward_candidates(const Problem& problem, const Gpu& gpu) {
  using Slot = ConvNorm;
  const PointwiseProduct product{.dtype = problem.output().dtype,
                                 .rows = problem.output().extents().rows(),
                                 .in = problem.input(Slot::x).shape[1],
                                 .out = problem.output().shape[1],
                                 .has_residual = problem.input(Slot::residual).present(),
                                 .activation = Activation::of(problem.attrs)};
  const auto eps = static_cast<float>(problem.attrs.get<NormSettings>().eps);
  const auto momentum = static_cast<float>(problem.attrs.get<NormSettings>().momentum);
  const auto rows = static_cast<float>(product.rows);
  if (product.in > most_inputs) return {};
  const Grid grid{static_cast<unsigned>(product.out / 8)};
  const auto prepare = [=](const Launch& launch) {
    const Forward<T> a{.in = static_cast<int>(product.in),
                       .out = static_cast<int>(product.out),
                       .eps = eps,
                       .momentum = momentum,
                       .unbias = rows / (rows - 1),
                       .weight = launch.input<T>(Slot::weight),
                       .bias = launch.input<T>(Slot::bias),
                       .norm_weight = launch.input<float>(Slot::norm_weight),
                       .norm_bias = launch.input<float>(Slot::norm_bias),
                       .x_covariance = launch.input<float>(Slot::x_covariance),
                       .x_mean = launch.input<float>(Slot::x_mean),
                       .inverse_std = launch.output<float>(Slot::inverse_std),
                       .z_covariance = launch.output<float>(Slot::z_covariance),
                       .new_mean = launch.output<float>(Slot::new_mean),
                       .new_var = launch.output<float>(Slot::new_var),
                       .affine = static_cast<float*>(launch.scratch)};
    enqueue(launch, grid, find_moments<T>, a);
    return PointwiseProduct::Operands{.x = launch.input(Slot::x),
                                      .weight = a.weight,
                                      .affine = a.affine,
                                      .residual = launch.input(Slot::residual),
                                      .y = launch.output(Slot::y),
                                      .new_mask = launch.output<uint8_t>(Slot::mask)};
  };
  return product.candidates(gpu, prepare, 2 * product.out * sizeof(float));
}

template <class T>
std::vector<Candidate> backward_candidates(const Problem& problem, const Gpu& gpu) {
  using Slot = ConvNormGrad;
  const int64_t rows = problem.input(Slot::x).extents().rows();
  const auto in = static_cast<int>(problem.input(Slot::x).shape[1]);
  const auto out = static_cast<int>(problem.input(Slot::g).shape[1]);
  const int64_t floats = round_up(2 * (out + in), Launch::alignment);
  const auto to_parameters = [=](const Launch& launch) {
    auto* scratch = static_cast<float*>(launch.scratch);
    const Backward<T> a{.in = in,
                        .out = out,
                        .rows = static_cast<float>(rows),
                        .weight = launch.input<T>(Slot::weight),
                        .norm_weight = launch.input<float>(Slot::norm_weight),
                        .inverse_std = launch.input<float>(Slot::inverse_std),
                        .z_covariance = launch.input<float>(Slot::z_covariance),
                        .x_mean = launch.input<float>(Slot::x_mean),
                        .g_covariance = launch.input<float>(Slot::g_covariance),
                        .g_mean = launch.input<float>(Slot::g_mean),
                        .dweight = launch.output<T>(Slot::dweight),
                        .dbias = launch.output<T>(Slot::dbias),
                        .dnorm_weight = launch.output<float>(Slot::dnorm_weight),
                        .dnorm_bias = launch.output<float>(Slot::dnorm_bias),
                        .scale = scratch,
                        .slope = scratch + out,
                        .affine = scratch + 2 * out,
                        .matrix = reinterpret_cast<T*>(scratch + floats)};
    enqueue(launch, Grid::over(out * warp_threads), find_parameter_gradients<T>, a);
    return a;
  };
  const std::size_t scratch_bytes = floats * sizeof(float) + in * (out + in) * sizeof(T);
  if (!problem.output(Slot::dx).present()) return only("own", {to_parameters, scratch_bytes});

  if (in > most_inputs) return {};
  const Grid grid{static_cast<unsigned>(in / 2)};
  const auto prepare = [=](const Launch& launch) {
    const Backward<T> a = to_parameters(launch);
    enqueue(launch, grid, find_input_matrix<T>, a);
    return PointwiseProduct::Operands{.x = launch.input(Slot::g),
                                      .more_x = launch.input(Slot::x),
                                      .weight = a.matrix,
                                      .affine = a.affine,
                                      .y = launch.output(Slot::dx)};
  };
  const PointwiseProduct product{
      .dtype = problem.input().dtype, .rows = rows, .in = out, .more_in = in, .out = in};
  return product.candidates(gpu, prepare, scratch_bytes);
}

std::vector<Candidate> conv_norm_candidates(const Problem& problem, const Gpu& gpu) {
  return with_16_bits(problem.input().dtype,
                      [&]<class T>() { return forward_candidates<T>(problem, gpu); });
}

std::vector<Candidate> conv_norm_grad_candidates(const Problem& problem, const Gpu& gpu) {
  return with_16_bits(problem.input().dtype,
                      [&]<class T>() { return backward_candidates<T>(problem, gpu); });
}

const KernelDefs kernels{{&conv_norm_op, several<conv_norm_candidates>},
                         {&conv_norm_grad_op, several<conv_norm_grad_candidates>}};

}  // namespace
}  // namespace convolt::cuda
