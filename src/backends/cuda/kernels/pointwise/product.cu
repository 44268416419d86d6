#include "backends/cuda/kernels/pointwise/product.hpp"

#include "backends/cuda/kernels/pointwise/epilogue.cuh"
#include "backends/cuda/kernels/pointwise/warpgroup.cuh"

namespace convolt::cuda {
namespace {

/// A block has `Down` × `Across` warps, each with `Strips` × 16 rows and `Groups` × 32 channels of
/// the result. A step takes `Chunks` × 8 channels of the input.
template <int Down, int Across, int Strips, int Groups, int Chunks, int Stages, int Blocks>
struct Tiling {
  static constexpr int across = Across, strips = Strips, groups = Groups, chunks = Chunks;
  static constexpr int stages = Stages, blocks = Blocks;
  static constexpr int threads = Down * Across * warp_threads;
  static constexpr int rows = Down * Strips * 16;
  static constexpr int channels = Across * Groups * 32;
  static constexpr bool by_warpgroup = Across == 1 && Strips == 1 && Groups % 4 == 0;
  using X = Tile<rows, Chunks>;
  using Weight = Tile<channels, Chunks>;
  static constexpr int stage_size = X::size + Weight::size;
  template <class T>
  using Epilogue = ProductEpilogue<T, Strips, Groups, threads, channels>;
};

using Operands = PointwiseProduct::Operands;

/// Channels are counted in chunks.
struct Sizes {
  int64_t rows;
  int in, more_in, out;
  int first_steps, steps;
  Divisor tiles_across;

  template <class S>
  Sizes(const PointwiseProduct& p, S)
      : rows(p.rows),
        in(p.in / 8),
        more_in(p.more_in / 8),
        out(p.out / 8),
        first_steps(ceil_div(in, S::chunks)),
        steps(first_steps + ceil_div(more_in, S::chunks)),
        tiles_across(ceil_div(p.out, S::channels)) {}
};

/// The columns that a step takes from x, or else from more_x.
template <class S>
class Step {
 public:
  __device__ Step(const Sizes& n, int step)
      : n_(n),
        more_(step >= n.first_steps),
        width_(more_ ? n.more_in : n.in),
        chunk_((more_ ? step - n.first_steps : step) * S::chunks + S::X::own_chunk(0)) {}

  __device__ void fetch_x(Chunk* tile, const Operands& a, int64_t first_row) const {
    const Chunk* x = static_cast<const Chunk*>(more_ ? a.more_x : a.x) + first_row * width_;
    const int rows = static_cast<int>(min(n_.rows - first_row, int64_t{S::rows}));
    S::X::template share_out<S::threads>([&](int place, int row, int) {
      start_copy(tile + place, x + (row * width_ + chunk_), row < rows && chunk_ < width_);
    });
  }

  __device__ void fetch_weight(Chunk* tile, const Operands& a, int first_channel) const {
    const int pitch = n_.in + n_.more_in;
    const Chunk* weight =
        static_cast<const Chunk*>(a.weight) + first_channel * pitch + (more_ ? n_.in : 0);
    S::Weight::template share_out<S::threads>([&](int place, int column, int) {
      const int channel = channel_of(column);
      (S::by_warpgroup ? start_copy : start_cached_copy)(
          tile + place, weight + (channel * pitch + chunk_),
          first_channel + channel < 8 * n_.out && chunk_ < width_);
    });
  }

 private:
  const Sizes& n_;
  bool more_;
  int width_, chunk_;
};

/// One step of a warp, whose part of the result starts at `row` and `column` of the block's.
template <class T, class S, class FetchNext>
__device__ void add_products(float (&sums)[S::strips][4 * S::groups][4], SharedAddress x,
                             SharedAddress weight, int row, int column,
                             const FetchNext& fetch_next) {
  using X = typename S::X;
  using Weight = typename S::Weight;
  if constexpr (S::by_warpgroup) {
    pin(sums[0]);
    begin_products();
    each<S::chunks / 2>([&](int k) {
      each<S::groups / 4>([&](int j) {
        start_product<T, 128, false>(sums[0] + 16 * j, describe<X>(x + X::down(row & ~63) + 2 * k),
                                     describe<Weight>(weight + Weight::down(128 * j) + 2 * k));
      });
    });
    finish_products(fetch_next);
    pin(sums[0]);
  } else {
    fetch_next();
    const int lane = threadIdx.x % warp_threads;
    each<S::chunks / 2>([&](int k) {
      const int x_place = X::at(row + lane % 16, 2 * k + lane / 16);
      const int weight_place = Weight::at(column + lane / 16 * 8 + lane % 8, 2 * k + lane / 8 % 2);
      uint4 left[S::strips];
      each<S::strips>([&](int i) { left[i] = load_fragments(x + x_place + X::down(16 * i)); });
      each<2 * S::groups>([&](int j) {
        const uint4 right = load_fragments(weight + weight_place + Weight::down(16 * j));
        each<S::strips>([&](int i) {
          multiply_add<T>(sums[i][2 * j], left[i], right.x, right.y);
          multiply_add<T>(sums[i][2 * j + 1], left[i], right.z, right.w);
        });
      });
    });
  }
}

/// A block for each tile of the result.
template <class T, class S>
__global__ void __launch_bounds__(S::threads, S::blocks)
    multiply(const __grid_constant__ Sizes n, Clamp clamp, Smooth smooth,
             const __grid_constant__ Operands a) {
  extern __shared__ __align__(1024) Chunk shared[];
  unsigned tile = blockIdx.x;
  const int first_channel = n.tiles_across.peel(tile) * S::channels;
  const int64_t first_row = int64_t{tile} * S::rows;
  const int warp = threadIdx.x / warp_threads;
  const int warp_row = warp / S::across * S::strips * 16;
  const int warp_channel = warp % S::across * S::groups * 32;
  typename S::template Epilogue<T> epilogue(a, shared + min(n.steps, S::stages) * S::stage_size,
                                            n.out, first_channel, warp_channel);
  float sums[S::strips][4 * S::groups][4] = {};

  const auto fetch = [&](int index, int stage) {
    const Step<S> step(n, index);
    step.fetch_x(shared + stage * S::stage_size, a, first_row);
    step.fetch_weight(shared + stage * S::stage_size + S::X::size, a, first_channel);
  };
  const auto fetch_epilogue = [&] {
    epilogue.fetch_affine();
    epilogue.fetch_rows(first_row + warp_row, n.rows);
  };
  const auto arrived = [](int, int) {
    if constexpr (S::by_warpgroup) publish_to_warpgroups();
  };
  const auto accumulate = [&](int stage, const auto& fetch_next) {
    const SharedAddress x = SharedAddress::of(shared) + stage * S::stage_size;
    add_products<T, S>(sums, x, x + S::X::size, warp_row, warp_channel, fetch_next);
  };
  await_inputs();
  pipeline<S::stages>(n.steps, fetch, fetch_epilogue, arrived, accumulate);
  epilogue.finish(sums, clamp, smooth);
}

using OneWarpgroup = Tiling<4, 1, 1, 4, 8, 2, 4>;
constexpr int most_warpgroups = 4;

/// With a few hundred input channels, loading the weight for each tile takes more of the L2 cache's
/// bandwidth than the tensors do. Here a block keeps its channels' weights in shared memory, and
/// each warpgroup, threadIdx.y, takes tile after tile at its own pace, in `own_size` chunks.
template <class T>
__global__ void __launch_bounds__(most_warpgroups* OneWarpgroup::threads, 1)
    multiply_resident(const __grid_constant__ Sizes n, int own_size, Clamp clamp, Smooth smooth,
                      const __grid_constant__ Operands a) {
  using S = OneWarpgroup;
  extern __shared__ __align__(1024) Chunk shared[];
  Chunk* const x = shared + n.steps * S::Weight::size + threadIdx.y * own_size;
  const int first_channel = blockIdx.x * S::channels;
  const int warp_row = threadIdx.x / warp_threads * 16;
  const int64_t stride = int64_t{gridDim.y} * blockDim.y * S::rows;
  int64_t row = (int64_t{blockIdx.y} * blockDim.y + threadIdx.y) * S::rows;
  S::Epilogue<T> epilogue(a, x + n.steps * S::X::size, n.out, first_channel, 0);
  const auto fetch_x = [&](int64_t first) {
#pragma unroll 1
    for (int i = 0; i < n.steps && first < n.rows; ++i)
      Step<S>(n, i).fetch_x(x + i * S::X::size, a, first);
    close_group();
  };

  await_inputs();
  for (int i = threadIdx.y; i < n.steps; i += blockDim.y) {
    Step<S>(n, i).fetch_weight(shared + i * S::Weight::size, a, first_channel);
  }
  epilogue.fetch_affine();
  fetch_x(row);
  await_groups<0>();
  publish_to_warpgroups();
  __syncthreads();
  for (; row < n.rows; row += stride) {
    epilogue.fetch_rows(row + warp_row, n.rows);
    close_group();
    await_groups<1>();
    publish_to_warpgroups();
    sync_warpgroup(threadIdx.y);
    float sums[1][4 * S::groups][4] = {};
#pragma unroll 1
    for (int i = 0; i < n.steps; ++i) {
      add_products<T, S>(sums, SharedAddress::of(x) + i * S::X::size,
                         SharedAddress::of(shared) + i * S::Weight::size, 0, 0, [] {});
    }
    sync_warpgroup(threadIdx.y);
    fetch_x(row + stride);
    await_groups<1>();
    epilogue.finish(sums, clamp, smooth);
  }
}

/// Makes the candidates for one product.
struct Offers {
  PointwiseProduct product;
  Gpu gpu;
  PointwiseProduct::Prepare prepare;
  std::size_t scratch_bytes;

  /// The kernel gets `leading`, and then the activation and the operands.
  template <class Function, class... Leading>
  std::optional<Kernel> launching(Function kernel, const Grid& grid, Leading... leading) const {
    if (!allow_shared_bytes(gpu, kernel, grid.shared_bytes)) return {};
    return Kernel{[=, prepare = prepare, act = product.activation](const Launch& launch) {
                    enqueue(launch, grid, kernel, leading..., Clamp(act), Smooth(act),
                            prepare(launch));
                  },
                  scratch_bytes};
  }

  template <class S>
  Candidate tiled(S) const {
    const Sizes n(product, S{});
    const int shared = std::min(n.steps, S::stages) * S::stage_size +
                       S::template Epilogue<__half>::size(product.has_residual);
    const Grid grid{static_cast<unsigned>(ceil_div(n.rows, S::rows) * n.tiles_across.value()),
                    S::threads, shared * sizeof(Chunk)};
    const auto kernel = with_16_bits(product.dtype, [&]<class T>() { return multiply<T, S>; });
    return {tiling_name(S::by_warpgroup, S::rows, S::channels, 8 * S::chunks),
            [=, *this] { return launching(kernel, grid, n); }};
  }

  Candidate resident() const {
    using S = OneWarpgroup;
    const Sizes n(product, S{});
    const int weight_size = n.steps * S::Weight::size;
    const int own_size = n.steps * S::X::size + S::Epilogue<__half>::size(product.has_residual);
    const int room = static_cast<int>(gpu.shared_bytes / sizeof(Chunk)) - weight_size;
    // One warpgroup alone would leave the memory idle while it multiplies.
    const int warpgroups = std::clamp(room / own_size, 2, most_warpgroups);
    const int across = n.tiles_across.value();
    const Grid grid{dim3(across, std::max(gpu.multiprocessors / across, 1)),
                    dim3(S::threads, warpgroups),
                    (weight_size + warpgroups * own_size) * sizeof(Chunk)};
    const auto kernel =
        with_16_bits(product.dtype, [&]<class T>() { return multiply_resident<T>; });
    return {"resident weight", [=, *this] { return launching(kernel, grid, n, own_size); }};
  }
};

}  // namespace

std::vector<Candidate> PointwiseProduct::candidates(const Gpu& gpu, const Prepare& prepare,
                                                    std::size_t scratch_bytes) const {
  const Offers offers{*this, gpu, prepare, scratch_bytes};
  const int64_t depth = in + more_in;
  std::vector<Candidate> all;
  if (out > 64 && has_warpgroups(gpu)) {
    all.push_back(offers.resident());
    if (depth > 32) all.push_back(offers.tiled(Tiling<8, 1, 1, 4, 8, 3, 2>{}));
    if (depth > 32) all.push_back(offers.tiled(OneWarpgroup{}));
    if (depth > 128 && out > 128) all.push_back(offers.tiled(Tiling<8, 1, 1, 8, 8, 3, 1>{}));
  }
  if (out > 64 && depth > 32) all.push_back(offers.tiled(Tiling<4, 2, 2, 2, 4, 4, 2>{}));
  if (out > 32 && depth > 64) all.push_back(offers.tiled(Tiling<4, 1, 2, 2, 8, 3, 3>{}));
  if (out > 32) all.push_back(offers.tiled(Tiling<4, 1, 2, 2, 4, 3, 4>{}));
  if (out > 64 && depth <= 32) all.push_back(offers.tiled(Tiling<4, 1, 1, 3, 4, 3, 5>{}));
  if (out <= 32 && depth > 64) all.push_back(offers.tiled(Tiling<4, 1, 2, 1, 8, 3, 3>{}));
  if (out <= 32) all.push_back(offers.tiled(Tiling<4, 1, 2, 1, 4, 4, 5>{}));
  return all;
}

}  // namespace convolt::cuda
