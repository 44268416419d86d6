// Covariances in one read: the tensor cores sum the products (a - p)(b - q), and the means' share
// is taken out at the end. The pivots p and q lie near the means, so that this cancels little.

#include "ops/nn/covariance.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"
#include "backends/cuda/kernels/pointwise/warpgroup.cuh"

namespace convolt::cuda {
namespace {

/// From 32 scattered rows; a warp takes eight channels. Subtracting in 16 bits is exact only for
/// values near the pivot. So a channel has one only if its values lie near their mean, which is
/// also when it needs one.
template <class T>
__global__ void sample_pivots(const T* x, int64_t rows, T* pivots) {
  await_inputs();
  const int64_t row = (threadIdx.x + 1) * int64_t{2654435761} % rows;
  const Floats<8> values = load<8>(x, row * gridDim.x + blockIdx.x).floats();
  each<8>([&](int i) {
    const float mean = sum_across(warp_threads, values[i]) / warp_threads;
    const float squares = sum_across(warp_threads, (values[i] - mean) * (values[i] - mean));
    const bool is_needed = mean * mean > 4 * squares / warp_threads;
    if (threadIdx.x == 0) pivots[8 * blockIdx.x + i] = is_needed ? mean : 0.0F;
  });
}

template <class T>
struct Arguments {
  const T* a;
  const T* b;
  int64_t rows;
  int a_channels, b_channels;
  bool same;  ///< Whether b is a. If not, a has no pivots, and the mean of b is given.
  const T* pivots;
  const float* b_mean;
  float* partials;  ///< For each split, the sums of the products and then those of a.

  __host__ __device__ int partial_size() const { return a_channels * (b_channels + 1); }
};

/// A block has `Down` × `Across` warps, each with `High` × 16 channels of a and `Wide` × 16 of b.
template <int Down, int Across, int High, int Wide, int Rows, int Stages, int Blocks>
struct Tiling {
  static constexpr int across = Across, high = High, wide = Wide, rows = Rows;
  static constexpr int stages = Stages, blocks = Blocks;
  static constexpr int threads = Down * Across * warp_threads;
  static constexpr int a_chunks = 2 * Down * High, b_chunks = 2 * Across * Wide;
  static constexpr bool by_warpgroup = Across == 1 && High == 1 && Wide == 8;
  using A = Tile<Rows, a_chunks>;
  using B = Tile<Rows, b_chunks>;
  static constexpr int stage_size = A::size + B::size;
  static constexpr int ones_size = by_warpgroup ? 16 * 8 : 0;  ///< 16 rows of a panel.
};

/// A thread's share of copying one tensor's tiles, and of subtracting their pivots.
template <class T, class Tile, int Threads>
class TileLoader {
 public:
  /// The tiles start at chunk `start` of each row.
  __device__ TileLoader(const T* data, int channels, int start)
      : data_(reinterpret_cast<const Chunk*>(data) + start), width_(channels / 8), start_(start) {}

  /// What lies beyond the tensor becomes 0.
  __device__ void fetch(Chunk* tile, int64_t first_row, int rows) const {
    const Chunk* source = data_ + first_row * width_;
    Tile::template share_out<Threads>([&](int place, int row, int panel) {
      const int chunk = Tile::own_chunk(panel);
      start_copy(tile + place, source + (row * width_ + chunk),
                 row < rows && start_ + chunk < width_);
    });
  }

  __device__ void take_pivots(const Arguments<T>& in) {
    each<Tile::panels>([&](int panel) {
      const int chunk = min(start_ + Tile::own_chunk(panel), width_ - 1);
      pivots_[panel] = load<8>(in.pivots, chunk);
      const Chunk bits = pivots_[panel].words[0];
      has_pivots_ = has_pivots_ || (bits.x | bits.y | bits.z | bits.w) != 0;
    });
  }

  /// Once this thread's copies have arrived.
  __device__ void centre(Chunk* tile, int rows) const {
    if (!has_pivots_) return;
    Tile::template share_out<Threads>([&](int place, int row, int panel) {
      auto pairs = pairs_of(load<8>(reinterpret_cast<T*>(tile), place));
      const auto pivots = pairs_of(pivots_[panel]);
      each<4>([&](int i) { pairs[i] = __hsub2(pairs[i], pivots[i]); });
      if (row < rows) store(reinterpret_cast<Pair<T>*>(tile), place, packed(pairs));
    });
  }

 private:
  const Chunk* data_;
  int width_, start_;
  Packed<T, 8> pivots_[Tile::panels];
  bool has_pivots_ = false;
};

/// A warp's part of the sums, which starts at chunk `a_chunk` of a's tile and `b_chunk` of b's.
template <class T, class S>
struct WarpSums {
  using A = typename S::A;
  using B = typename S::B;

  int a_chunk, b_chunk;
  bool sums_a;
  float products[S::high][2 * S::wide][4] = {};
  float of_a[S::high][4] = {};  ///< As products with 1.

  template <class FetchNext>
  __device__ void add(SharedAddress a, SharedAddress b, SharedAddress ones,
                      const FetchNext& fetch_next) requires S::by_warpgroup {
    pin(products[0]);
    pin(of_a);
    begin_products();
    each<S::rows / 16>([&](int k) {
      const uint64_t left = describe<A>(a + a_chunk / 8 * A::panel_size + A::down(16 * k));
      start_product<T, 128, true>(products[0], left, describe<B>(b + B::down(16 * k)));
      start_product<T, 8, true>(of_a, left, describe<B>(ones));
    });
    finish_products(fetch_next);
    pin(products[0]);
    pin(of_a);
  }

  template <class FetchNext>
  __device__ void add(SharedAddress a, SharedAddress b, SharedAddress,
                      const FetchNext& fetch_next) {
    fetch_next();
    const int lane = threadIdx.x % warp_threads;
    each<S::rows / 16>([&](int k) {
      uint4 left[S::high];
      each<S::high>([&](int i) {
        const int place = A::at(lane / 16 * 8 + lane % 8, a_chunk + 2 * i + lane / 8 % 2);
        left[i] = load_fragments<true>(a + place + A::down(16 * k));
      });
      each<S::wide>([&](int j) {
        const int place = B::at(lane % 16, b_chunk + 2 * j + lane / 16);
        const uint4 right = load_fragments<true>(b + place + B::down(16 * k));
        each<S::high>([&](int i) {
          multiply_add<T>(products[i][2 * j], left[i], right.x, right.y);
          multiply_add<T>(products[i][2 * j + 1], left[i], right.z, right.w);
        });
      });
      if (!sums_a) return;
      const uint32_t ones = rounded_pair<T>(1, 1);
      each<S::high>([&](int i) { multiply_add<T>(of_a[i], left[i], ones, ones); });
    });
  }
};

/// The grid is b's tiles × a's tiles × splits. The splits take the steps in turn from the last to
/// the first, since the tensor's end is what its writer left in the L2 cache.
template <class T, class S>
__global__ void __launch_bounds__(S::threads, S::blocks) sum_products(Arguments<T> in) {
  extern __shared__ __align__(1024) Chunk shared[];
  const int a_start = blockIdx.y * S::a_chunks, b_start = blockIdx.x * S::b_chunks;
  TileLoader<T, typename S::A, S::threads> a(in.a, in.a_channels, a_start);
  TileLoader<T, typename S::B, S::threads> b(in.b, in.b_channels, b_start);
  const int warp = threadIdx.x / warp_threads;
  WarpSums<T, S> sums{warp / S::across * 2 * S::high, warp % S::across * 2 * S::wide,
                      blockIdx.x == 0 && warp % S::across == 0};
  // On the diagonal, one tile serves as both.
  const bool shares_tile = in.same && S::a_chunks == S::b_chunks && a_start == b_start;
  const int b_offset = shares_tile ? 0 : S::A::size;
  Chunk* const ones = shared + S::stages * S::stage_size;
  if (static_cast<int>(threadIdx.x) < S::ones_size) {
    const uint32_t pair = rounded_pair<T>(1, 1);
    ones[threadIdx.x] = {pair, pair, pair, pair};
  }

  const int64_t last_step = ceil_div(in.rows, S::rows) - 1 - blockIdx.z;
  const auto first_row = [&](int step) {
    return (last_step - int64_t{step} * gridDim.z) * S::rows;
  };
  const auto rows = [&](int step) {
    return static_cast<int>(min(in.rows - first_row(step), int64_t{S::rows}));
  };
  const auto fetch = [&](int step, int stage) {
    a.fetch(shared + stage * S::stage_size, first_row(step), rows(step));
    if (shares_tile) return;
    b.fetch(shared + stage * S::stage_size + b_offset, first_row(step), rows(step));
  };
  const auto take_pivots = [&] {
    if (in.same) a.take_pivots(in);
    if (!shares_tile) b.take_pivots(in);
  };
  const auto centre = [&](int step, int stage) {
    a.centre(shared + stage * S::stage_size, rows(step));
    b.centre(shared + stage * S::stage_size + b_offset, rows(step));
    if constexpr (S::by_warpgroup) publish_to_warpgroups();
  };
  const auto accumulate = [&](int stage, const auto& fetch_next) {
    const SharedAddress tiles = SharedAddress::of(shared) + stage * S::stage_size;
    sums.add(tiles, tiles + b_offset, SharedAddress::of(ones), fetch_next);
  };
  await_inputs();
  pipeline<S::stages>(static_cast<int>(last_step / gridDim.z) + 1, fetch, take_pivots, centre,
                      accumulate);

  const int lane = threadIdx.x % warp_threads;
  float* partial = in.partials + int64_t{blockIdx.z} * in.partial_size();
  each<2 * S::high>([&](int i) {
    const int row = 8 * (a_start + sums.a_chunk + i) + lane / 4;
    if (row >= in.a_channels) return;
    each<2 * S::wide>([&](int j) {
      const int column = 8 * (b_start + sums.b_chunk + j) + lane % 4 * 2;
      const float* entries = sums.products[i / 2][j] + i % 2 * 2;
      const Floats<2> pair{entries[0], entries[1]};
      if (column < in.b_channels) store(partial, (row * in.b_channels + column) / 2, pair);
    });
    if (sums.sums_a && lane % 4 == 0) {
      partial[in.a_channels * in.b_channels + row] = sums.of_a[i / 2][i % 2 * 2];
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
  const bool same = in.same;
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
    const float b_offset = same ? sums[of_b][i] * share
                                : in.b_mean[column + i] - static_cast<float>(in.pivots[column + i]);
    result[i] = sums[products][i] * share - a_offset * b_offset;
  });
  store(matrix, entry / 4, result);
  if (column == 0) mean[row] = a_offset + (same ? static_cast<float>(in.pivots[row]) : 0);
}

/// `blocks` is how many run on a multiprocessor at most. Each leaves a tile of partial sums.
template <class T, class S>
std::optional<Kernel> build(const Problem& problem, const Gpu& gpu, int blocks) {
  const auto kernel = sum_products<T, S>;
  const std::size_t shared_bytes = (S::stages * S::stage_size + S::ones_size) * sizeof(Chunk);
  if (!allow_shared_bytes(gpu, kernel, shared_bytes)) return {};
  const Arguments<T> sizes{.rows = problem.input().extents().rows(),
                           .a_channels = static_cast<int>(problem.output().shape[0]),
                           .b_channels = static_cast<int>(problem.output().shape[1]),
                           .same = !problem.input(Covariance::b).present()};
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
                  in.b = in.same ? in.a : launch.input<T>(Covariance::b);
                  in.b_mean = launch.input<float>(Covariance::b_mean);
                  in.partials = static_cast<float*>(launch.scratch);
                  T* pivots = reinterpret_cast<T*>(in.partials + partials);
                  in.pivots = pivots;
                  enqueue(launch, {unsigned(in.b_channels / 8), warp_threads}, sample_pivots<T>,
                          in.b, in.rows, pivots);
                  enqueue(launch, {tiles, S::threads, shared_bytes}, kernel, in);
                  enqueue(launch, last, finish_covariance<T>, in, splits,
                          launch.output<float>(Covariance::matrix),
                          launch.output<float>(Covariance::mean));
                },
                partials * sizeof(float) + sizes.b_channels * sizeof(T)};
}

template <class S>
void offer(std::vector<Candidate>& candidates, const Problem& problem, const Gpu& gpu, S) {
  for (const int blocks : {S::blocks, S::blocks / 2}) {
    candidates.push_back({tiling_name(S::by_warpgroup, 8 * S::a_chunks, 8 * S::b_chunks, S::rows) +
                              " by " + std::to_string(blocks),
                          [=] {
                            return with_16_bits(problem.input().dtype, [&]<class T>() {
                              return build<T, S>(problem, gpu, blocks);
                            });
                          }});
  }
}

std::vector<Candidate> covariance_candidates(const Problem& problem, const Gpu& gpu) {
  std::vector<Candidate> all;
  const int64_t columns = problem.output().shape[1];
  const bool same = !problem.input(Covariance::b).present();
  if (columns > 64 && has_warpgroups(gpu)) offer(all, problem, gpu, Tiling<8, 1, 1, 8, 64, 3, 2>{});
  if (columns > 64) offer(all, problem, gpu, Tiling<2, 2, 4, 4, 64, 3, 2>{});
  if (columns > 32 && same) offer(all, problem, gpu, Tiling<2, 2, 2, 2, 64, 3, 4>{});
  if (columns > 32 && !same) offer(all, problem, gpu, Tiling<4, 1, 2, 4, 32, 4, 4>{});
  if (columns <= 96 && same) offer(all, problem, gpu, Tiling<2, 2, 1, 1, 128, 3, 4>{});
  if (columns <= 96 && !same) offer(all, problem, gpu, Tiling<4, 1, 2, 2, 32, 4, 4>{});
  return all;
}

const KernelDefs kernels{{&covariance_op, several<covariance_candidates>}};

}  // namespace
}  // namespace convolt::cuda
