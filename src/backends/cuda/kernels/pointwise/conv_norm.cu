// The small matrices of ops/conv_norm.hpp, in float32. Each pass then ends in one large product.

#include "ops/conv_norm.hpp"

#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/kernels/pointwise/product.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"

namespace convolt::cuda {
namespace {

/// A block computes so many rows of a small product, and then gives each to a warp.
constexpr int block_rows = 4;

/// For rows of `columns` values, of which a thread takes `pack`.
Grid grid_for_rows(int64_t rows, int64_t columns, int pack) {
  const auto packs = static_cast<unsigned>(columns / pack);
  if (packs > block_threads) throw Error(ErrorCode::internal, "a folded norm is too wide");
  return {static_cast<unsigned>(rows / block_rows), dim3(packs, block_threads / packs),
          block_rows * columns * sizeof(float)};
}

__device__ int flat_thread() { return threadIdx.y * blockDim.x + threadIdx.x; }

/// Multiplies `block_rows` rows, whose column j is `left(j)`, by `right`, which has `depth` rows.
/// Returns row r of the result to warp r, and null to the other warps.
template <class Right, class Left>
__device__ const float* multiply_rows(const Left& left, const Right* right, int depth) {
  constexpr int N = full_width<Right>;
  extern __shared__ __align__(16) float result[];
  Floats<N> sums[block_rows] = {};
  const auto add = [&](const Floats<block_rows>& factors, const Packed<Right, N>& row) {
    const Floats<N> values = row.floats();
    each<block_rows * N>([&](int i) { sums[i / N][i % N] += factors[i / N] * values[i % N]; });
  };
#pragma unroll 8
  for (int j = threadIdx.y; j < depth; j += blockDim.y) {
    add(left(j), load<N>(right, j * blockDim.x + threadIdx.x));
  }
  sum_over_lanes(sums);
  if (threadIdx.y == 0) {
    each<block_rows>([&](int r) { store(result, r * blockDim.x + threadIdx.x, sums[r]); });
  }
  __syncthreads();
  const int warp = flat_thread() / warp_threads;
  return warp < block_rows ? result + warp * blockDim.x * N : nullptr;
}

template <class T>
struct Forward {
  int in, out;
  float eps, momentum, unbias;
  const T *weight, *bias;
  const float *norm_weight, *norm_bias, *x_covariance, *x_mean;
  float *inverse_std, *z_covariance, *new_mean, *new_var, *affine;
};

/// The moments of z, and the scale and shift that turn W x into the norm's result.
template <class T>
__global__ void __launch_bounds__(block_threads) find_moments(Forward<T> a) {
  await_inputs();
  const T* filters = a.weight + blockIdx.x * block_rows * a.in;
  const auto left = [&](int j) {
    Floats<block_rows> column;
    each<block_rows>([&](int r) { column[r] = filters[r * a.in + j]; });
    return column;
  };
  const float* covariance = multiply_rows(left, a.x_covariance, a.in);
  if (covariance == nullptr) return;

  const int k = blockIdx.x * block_rows + flat_thread() / warp_threads;
  const int lane = flat_thread() % warp_threads;
  float mean = 0, variance = 0;
#pragma unroll 4
  for (int c = lane; c < a.in; c += warp_threads) {
    const float weight = a.weight[k * a.in + c];
    mean += weight * a.x_mean[c];
    variance += weight * covariance[c];
  }
  for (int c = lane; c < a.in; c += warp_threads) a.z_covariance[k * a.in + c] = covariance[c];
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

/// Row c of the matrix is column c of W times the scales, and then row c of Wᵀ slope W. Those may
/// be of any size, so each row is moved to the top of float16's range by a power of two, which the
/// product's scale undoes. Its shift takes out the means of g and x by the matrix as it is rounded:
/// the rounding's error is then not multiplied by a large mean.
template <class T>
__global__ void __launch_bounds__(block_threads) find_input_matrix(Backward<T> a) {
  await_inputs();
  const auto left = [&](int k) {
    Floats<block_rows> column = load<block_rows>(a.weight + k * a.in, blockIdx.x).floats();
    const float slope = a.slope[k];
    each<block_rows>([&](int r) { column[r] *= slope; });
    return column;
  };
  const float* for_x = multiply_rows(left, a.weight, a.out);
  if (for_x == nullptr) return;

  const int c = blockIdx.x * block_rows + flat_thread() / warp_threads;
  const int lane = flat_thread() % warp_threads;
  // Calls `visit(j, entry, mean)` for this lane's part of the row.
  const auto for_each_entry = [&](const auto& visit) {
    constexpr int depth = 8;
    for (int first = lane; first < a.out; first += depth * warp_threads) {
      float entries[depth], means[depth];
      each<depth>([&](int i) {
        const int k = min(first + i * warp_threads, a.out - 1);
        entries[i] = a.scale[k] * static_cast<float>(a.weight[k * a.in + c]);
        means[i] = a.g_mean[k];
      });
      each<depth>([&](int i) {
        if (first + i * warp_threads < a.out) visit(first + i * warp_threads, entries[i], means[i]);
      });
    }
    for (int j = lane; j < a.in; j += warp_threads) visit(a.out + j, for_x[j], a.x_mean[j]);
  };
  float largest = 0;
  for_each_entry([&](int, float entry, float) { largest = fmaxf(largest, fabsf(entry)); });
  largest = across(warp_threads, largest, [](float p, float q) { return fmaxf(p, q); });
  const int exponent = min(max(ilogbf(largest), -100), 100) - 14;
  const float factor = ldexpf(1, -exponent);
  float offset = 0;
  for_each_entry([&](int j, float entry, float mean) {
    const T stored = entry * factor;
    a.matrix[c * (a.out + a.in) + j] = stored;
    offset += static_cast<float>(stored) * mean;
  });
  offset = sum_across(warp_threads, offset);
  if (lane != 0) return;
  a.affine[c] = ldexpf(1, exponent);
  a.affine[a.in + c] = ldexpf(-offset, exponent);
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
  const auto eps = static_cast<float>(problem.attrs.number("eps"));
  const auto momentum = static_cast<float>(problem.attrs.number("momentum"));
  const auto rows = static_cast<float>(product.rows);
  const Grid grid = grid_for_rows(product.out, product.in, full_width<float>);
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

  const Grid grid = grid_for_rows(in, in, full_width<T>);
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

}  // namespace

std::vector<Candidate> conv_norm_candidates(const Problem& problem, const Gpu& gpu) {
  return with_16_bits(problem.input().dtype,
                      [&]<class T>() { return forward_candidates<T>(problem, gpu); });
}

std::vector<Candidate> conv_norm_grad_candidates(const Problem& problem, const Gpu& gpu) {
  return with_16_bits(problem.input().dtype,
                      [&]<class T>() { return backward_candidates<T>(problem, gpu); });
}

}  // namespace convolt::cuda
