// Covariances in one read: the tensor cores sum the products (a - p)(b - q), and the means' share
// is taken out at the end. The pivots p and q lie near the means, so that this cancels little.

#include "ops/covariance.hpp"

#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"

namespace convolt::cuda {
namespace {

/// Subtracting in 16 bits is exact only for values near the pivot. So a channel has one only if its
/// values lie near their mean, and that is also when it needs one.
template <class T>
__device__ T pivot_for(float mean, float variance) {
  return static_cast<T>(mean * mean > 4 * variance ? mean : 0.0F);
}

/// From 32 scattered rows. A warp takes eight channels.
template <class T>
__global__ void sample_pivots(const T* x, int64_t rows, T* pivots) {
  await_inputs();
  const int64_t row = (threadIdx.x + 1) * int64_t{2654435761} % rows;
  const Floats<8> values = load<8>(x, row * gridDim.x + blockIdx.x).floats();
  each<8>([&](int i) {
    const float mean = sum_across(warp_threads, values[i]) / warp_threads;
    const float squares = sum_across(warp_threads, (values[i] - mean) * (values[i] - mean));
    if (threadIdx.x == 0) pivots[8 * blockIdx.x + i] = pivot_for<T>(mean, squares / warp_threads);
  });
}

template <class T>
struct Arguments {
  const T* a;
  const T* b;
  int64_t rows;
  int a_channels, b_channels;
  const T* pivots;  ///< If b is a. Otherwise a has none, and those of b follow from its moments.
  const float* b_matrix;
  const float* b_mean;
  float* partials;  ///< For each split, the sums of the products and then those of a.

  __host__ __device__ int partial_size() const { return a_channels * (b_channels + 1); }

  __device__ T pivot_of_b(int c) const {
    if (c >= b_channels) return static_cast<T>(0.0F);
    return pivots != nullptr ? pivots[c] : pivot_for<T>(b_mean[c], b_matrix[c * (b_channels + 1)]);
  }
};

/// A block has `Down` × `Across` warps, each with `High` × 16 channels of a and `Wide` × 16 of b.
template <int Down, int Across, int High, int Wide, int Rows, int Stages, int Blocks>
struct Tiling {
  static constexpr int across = Across, high = High, wide = Wide, rows = Rows;
  static constexpr int stages = Stages, blocks = Blocks;
  static constexpr int threads = Down * Across * warp_threads;
  static constexpr int a_chunks = 2 * Down * High, b_chunks = 2 * Across * Wide;
  using A = Tile<Rows, a_chunks>;
  using B = Tile<Rows, b_chunks>;
  static constexpr int stage_size = A::size + B::size;
};

template <class T>
using Pair = std::conditional_t<std::is_same_v<T, __half>, __half2, __nv_bfloat162>;

template <class T>
__device__ uint32_t twice(T value) {
  return rounded_pair<T>(value, value);
}

template <class T>
__device__ void subtract(uint32_t& values, uint32_t pivots) {
  Pair<T> left, right;
  memcpy(&left, &values, sizeof left);
  memcpy(&right, &pivots, sizeof right);
  left = __hsub2(left, right);
  memcpy(&values, &left, sizeof left);
}

/// The grid is b's tiles × a's tiles × splits. The splits take the steps in turn from the last to
/// the first, since the tensor's end is what its writer left in the L2 cache.
template <class T, class S, bool Same>
__global__ void __launch_bounds__(S::threads, S::blocks) sum_products(Arguments<T> in) {
  extern __shared__ __align__(128) Chunk shared[];
  const int a_width = in.a_channels / 8, b_width = in.b_channels / 8;
  const int a_start = blockIdx.y * S::a_chunks, b_start = blockIdx.x * S::b_chunks;
  const int lane = threadIdx.x % warp_threads;
  const int warp = threadIdx.x / warp_threads;
  const int warp_a = warp / S::across * 2 * S::high, warp_b = warp % S::across * 2 * S::wide;
  const int own_a = 8 * (a_start + warp_a) + lane / 4;
  const int64_t last_step = ceil_div(in.rows, S::rows) - 1 - blockIdx.z;
  const bool sums_a = blockIdx.x == 0 && warp_b == 0;
  // On the diagonal, one tile serves as both.
  const bool shares_tile = Same && blockIdx.x == blockIdx.y;
  static_assert(!Same || S::a_chunks == S::b_chunks);

  const auto fetch = [&](int step, int stage) {
    const int64_t first_row = (last_step - int64_t{step} * gridDim.z) * S::rows;
    const int rows = static_cast<int>(min(in.rows - first_row, int64_t{S::rows}));
    const Chunk* a = reinterpret_cast<const Chunk*>(in.a) + first_row * a_width + a_start;
    const Chunk* b = reinterpret_cast<const Chunk*>(in.b) + first_row * b_width + b_start;
    Chunk* target = shared + stage * S::stage_size;
    S::A::template share_out<S::threads>([&](int place, int row, int chunk) {
      const Chunk* source = a + (row * a_width + chunk);
      // Rows beyond the last have to come to 0.
      if (Same && row >= rows) source = reinterpret_cast<const Chunk*>(in.pivots) + a_start + chunk;
      start_copy(target + place, source, (Same || row < rows) && a_start + chunk < a_width);
    });
    if (shares_tile) return;
    S::B::template share_out<S::threads>([&](int place, int row, int chunk) {
      start_copy(target + S::A::size + place, b + (row * b_width + chunk),
                 row < rows && b_start + chunk < b_width);
    });
  };

  uint32_t a_pivots[2 * S::high], b_pivots[2 * S::wide];
  const auto fetch_pivots = [&] {
    if (Same) each<2 * S::high>([&](int i) { a_pivots[i] = twice(in.pivot_of_b(own_a + 8 * i)); });
    each<2 * S::wide>(
        [&](int j) { b_pivots[j] = twice(in.pivot_of_b(8 * (b_start + warp_b + j) + lane / 4)); });
  };

  float products[S::high][2 * S::wide][4] = {};
  float sums[S::high][4] = {};
  const auto accumulate = [&](int stage) {
    const SharedAddress a = SharedAddress::of(shared) + stage * S::stage_size;
    const SharedAddress b = a + (shares_tile ? 0 : S::A::size);
    each<S::rows / 16>([&](int k) {
      uint4 left[S::high];
      each<S::high>([&](int i) {
        const int place = S::A::at(lane / 16 * 8 + lane % 8, warp_a + 2 * i + lane / 8 % 2);
        left[i] = load_fragments<true>(a + place + 16 * k * S::a_chunks);
        if constexpr (Same) {
          subtract<T>(left[i].x, a_pivots[2 * i]);
          subtract<T>(left[i].y, a_pivots[2 * i + 1]);
          subtract<T>(left[i].z, a_pivots[2 * i]);
          subtract<T>(left[i].w, a_pivots[2 * i + 1]);
        }
      });
      each<S::wide>([&](int j) {
        const int place = S::B::at(lane % 16, warp_b + 2 * j + lane / 16);
        uint4 right = load_fragments<true>(b + place + 16 * k * S::b_chunks);
        subtract<T>(right.x, b_pivots[2 * j]);
        subtract<T>(right.y, b_pivots[2 * j]);
        subtract<T>(right.z, b_pivots[2 * j + 1]);
        subtract<T>(right.w, b_pivots[2 * j + 1]);
        each<S::high>([&](int i) {
          multiply_add<T>(products[i][2 * j], left[i], right.x, right.y);
          multiply_add<T>(products[i][2 * j + 1], left[i], right.z, right.w);
        });
      });
      if (!sums_a) return;
      const uint32_t ones = rounded_pair<T>(1, 1);
      each<S::high>([&](int i) { multiply_add<T>(sums[i], left[i], ones, ones); });
    });
  };

  await_inputs();
  pipeline<S::stages>(static_cast<int>(last_step / gridDim.z) + 1, fetch, fetch_pivots, accumulate);

  float* partial = in.partials + int64_t{blockIdx.z} * in.partial_size();
  each<2 * S::high>([&](int i) {
    const int row = own_a + 8 * i;
    if (row >= in.a_channels) return;
    each<2 * S::wide>([&](int j) {
      const int column = 8 * (b_start + warp_b + j) + lane % 4 * 2;
      const Floats<2> pair{products[i / 2][j][i % 2 * 2], products[i / 2][j][i % 2 * 2 + 1]};
      if (column < in.b_channels) store(partial, (row * in.b_channels + column) / 2, pair);
    });
    if (sums_a && lane % 4 == 0) {
      partial[in.a_channels * in.b_channels + row] = sums[i / 2][i % 2 * 2];
    }
  });
}

/// threadIdx.x takes four neighbouring entries of the matrix, and threadIdx.y some of the splits.
template <class T>
__global__ void __launch_bounds__(block_threads)
    finish_covariance(Arguments<T> in, int splits, float* matrix, float* mean) {
  await_inputs();
  const int size = in.a_channels * in.b_channels;
  const int own = 4 * static_cast<int>(thread_index());
  const int entry = min(own, size - 4);
  const int row = entry / in.b_channels, column = entry % in.b_channels;
  const bool same = in.pivots != nullptr;
  enum { products, of_b, of_a };
  Floats<4> sums[3] = {};
#pragma unroll 8
  for (int split = threadIdx.y; split < splits; split += blockDim.y) {
    const float* partial = in.partials + int64_t{split} * in.partial_size();
    const Floats<4> part = load<4>(partial, entry / 4).floats();
    const Floats<4> b_part = same ? load<4>(partial + size, column / 4).floats() : Floats<4>{};
    each<4>([&](int i) {
      sums[products][i] += part[i];
      sums[of_b][i] += b_part[i];
    });
    sums[of_a][0] += partial[size + row];
  }
  sum_over_lanes(sums);
  if (threadIdx.y != 0 || own >= size) return;
  const float share = 1 / static_cast<float>(in.rows);
  const float a_offset = sums[of_a][0] * share;
  Floats<4> result;
  each<4>([&](int i) {
    const float b_offset =
        same ? sums[of_b][i] * share
             : in.b_mean[column + i] - static_cast<float>(in.pivot_of_b(column + i));
    result[i] = sums[products][i] * share - a_offset * b_offset;
  });
  store(matrix, entry / 4, result);
  if (column == 0) mean[row] = a_offset + (same ? static_cast<float>(in.pivots[row]) : 0);
}

/// `blocks` is how many run on a multiprocessor at most. Each leaves a tile of partial sums.
template <class T, class S, bool Same>
std::optional<Kernel> build(const Problem& problem, const Gpu& gpu, int blocks) {
  const auto kernel = sum_products<T, S, Same>;
  const std::size_t shared_bytes = S::stages * S::stage_size * sizeof(Chunk);
  if (!allow_shared_bytes(gpu, kernel, shared_bytes)) return {};
  const Arguments<T> sizes{.rows = problem.input().extents().rows(),
                           .a_channels = static_cast<int>(problem.output().shape[0]),
                           .b_channels = static_cast<int>(problem.output().shape[1])};
  dim3 tiles(ceil_div(sizes.b_channels, 8 * S::b_chunks),
             ceil_div(sizes.a_channels, 8 * S::a_chunks));
  const int resident = std::min(resident_blocks(gpu, kernel, S::threads, shared_bytes),
                                blocks * gpu.multiprocessors);
  const int splits =
      std::clamp<int64_t>(resident / (tiles.x * tiles.y), 1, ceil_div(sizes.rows, S::rows));
  tiles.z = splits;
  const unsigned lanes = std::min(std::bit_ceil(ceil_div(unsigned(splits), 8U)), 64U);
  const dim3 finishers(block_threads / lanes, lanes);
  const Grid last{static_cast<unsigned>(ceil_div(problem.output().size() / 4, finishers.x)),
                  finishers};
  const int64_t partials = int64_t{splits} * sizes.partial_size();
  return Kernel{[=](const Launch& launch) {
                  Arguments<T> in = sizes;
                  in.a = launch.input<T>(Covariance::a);
                  in.b = launch.input<T>(Same ? Covariance::a : Covariance::b);
                  in.b_matrix = launch.input<float>(Covariance::b_matrix);
                  in.b_mean = launch.input<float>(Covariance::b_mean);
                  in.partials = static_cast<float*>(launch.scratch);
                  if (Same) {
                    T* pivots = reinterpret_cast<T*>(in.partials + partials);
                    enqueue(launch, {unsigned(in.a_channels / 8), warp_threads}, sample_pivots<T>,
                            in.a, in.rows, pivots);
                    in.pivots = pivots;
                  }
                  enqueue(launch, {tiles, S::threads, shared_bytes}, kernel, in);
                  enqueue(launch, last, finish_covariance<T>, in, splits,
                          launch.output<float>(Covariance::matrix),
                          launch.output<float>(Covariance::mean));
                },
                partials * sizeof(float) + sizes.a_channels * sizeof(T)};
}

template <bool Same, class S>
void offer(std::vector<Candidate>& candidates, const Problem& problem, const Gpu& gpu, S) {
  for (const int blocks : {S::blocks, S::blocks / 2}) {
    candidates.push_back(
        {"tiles " + std::to_string(8 * S::a_chunks) + "x" + std::to_string(8 * S::b_chunks) + "x" +
             std::to_string(S::rows) + " by " + std::to_string(blocks),
         [=] {
           return with_16_bits(problem.input().dtype,
                               [&]<class T>() { return build<T, S, Same>(problem, gpu, blocks); });
         }});
  }
}

}  // namespace

std::vector<Candidate> covariance_candidates(const Problem& problem, const Gpu& gpu) {
  std::vector<Candidate> all;
  const int64_t columns = problem.output().shape[1];
  if (!problem.input(Covariance::b).present()) {
    if (columns > 64) offer<true>(all, problem, gpu, Tiling<2, 2, 4, 4, 64, 3, 2>{});
    if (columns > 32) offer<true>(all, problem, gpu, Tiling<2, 2, 2, 2, 64, 3, 4>{});
    if (columns <= 96) offer<true>(all, problem, gpu, Tiling<2, 2, 1, 1, 128, 3, 4>{});
    return all;
  }
  if (columns > 64) offer<false>(all, problem, gpu, Tiling<2, 2, 4, 4, 64, 3, 2>{});
  if (columns > 32) offer<false>(all, problem, gpu, Tiling<4, 1, 2, 4, 32, 4, 4>{});
  if (columns > 32) offer<false>(all, problem, gpu, Tiling<4, 1, 4, 4, 32, 4, 2>{});
  if (columns <= 96) offer<false>(all, problem, gpu, Tiling<4, 1, 3, 2, 32, 4, 3>{});
  if (columns <= 96) offer<false>(all, problem, gpu, Tiling<4, 1, 2, 2, 32, 4, 4>{});
  return all;
}

}  // namespace convolt::cuda
