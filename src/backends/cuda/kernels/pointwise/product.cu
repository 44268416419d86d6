#include "backends/cuda/kernels/pointwise/product.hpp"

#include "backends/cuda/kernels/curves.cuh"
#include "backends/cuda/kernels/pointwise/tile.cuh"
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
  static constexpr int packs = 2 * Strips * Groups;  ///< Of the result, in one thread.
  using X = Tile<rows, Chunks>;
  using Weight = Tile<channels, Chunks>;
  static constexpr int stage_size = X::size + Weight::size;
};

/// Channels are counted in chunks.
struct Sizes {
  int64_t rows;
  int in, more_in, out;
  int first_steps, steps;
  Divisor tiles_across;
};

/// The tensor cores give a thread two neighbouring columns of every eight. If the weight's rows are
/// taken in this order, those of 32 columns are eight neighbouring channels: one 16-byte store.
__device__ int channel_of(int column) {
  return (column & ~30) | (column & 6) << 2 | (column & 24) >> 2;
}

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

template <class T, class S>
__global__ void __launch_bounds__(S::threads, S::blocks)
    multiply(Sizes n, Clamp clamp, PointwiseProduct::Operands a) {
  extern __shared__ __align__(1024) Chunk shared[];
  Chunk* const affine = shared + min(n.steps, S::stages) * S::stage_size;
  Chunk* const residual = affine + S::channels / 2 + threadIdx.x;

  unsigned tile = blockIdx.x;
  const int first_channel = n.tiles_across.peel(tile) * S::channels;
  const int64_t first_row = int64_t{tile} * S::rows;
  const int rows = static_cast<int>(min(n.rows - first_row, int64_t{S::rows}));
  const int lane = threadIdx.x % warp_threads;
  const int warp = threadIdx.x / warp_threads;
  const int warp_row = warp / S::across * S::strips * 16;
  const int warp_channel = warp % S::across * S::groups * 32;

  // Pack i of this thread lies in group i % groups, and 8 × (i / groups) rows below the first.
  const int own_row = warp_row + lane / 4;
  const int own_chunk = (first_channel + warp_channel) / 8 + lane % 4;
  const int64_t own_start = (first_row + own_row) * n.out + own_chunk;
  const auto index_of = [&](int i) {
    return own_start + (i / S::groups * 8 * n.out + i % S::groups * 4);
  };
  const auto exists = [&](int i) {
    return own_row + i / S::groups * 8 < rows && own_chunk + i % S::groups * 4 < n.out;
  };

  const auto fetch = [&](int step, int stage) {
    const bool more = step >= n.first_steps;
    const int width = more ? n.more_in : n.in;
    const int start = (more ? step - n.first_steps : step) * S::chunks;
    const int pitch = n.in + n.more_in;
    const Chunk* x = static_cast<const Chunk*>(more ? a.more_x : a.x) + first_row * width + start;
    const Chunk* weight =
        static_cast<const Chunk*>(a.weight) + first_channel * pitch + (more ? n.in : 0) + start;
    Chunk* target = shared + stage * S::stage_size;
    const int chunk = S::X::own_chunk(0);
    S::X::template share_out<S::threads>([&](int place, int row, int) {
      start_copy(target + place, x + (row * width + chunk), row < rows && start + chunk < width);
    });
    S::Weight::template share_out<S::threads>([&](int place, int column, int) {
      const int channel = channel_of(column);
      (S::by_warpgroup ? start_copy : start_cached_copy)(
          target + S::X::size + place, weight + (channel * pitch + chunk),
          first_channel + channel < 8 * n.out && start + chunk < width);
    });
  };

  uint32_t masks[ceil_div(S::packs, 4)] = {};
  const auto fetch_epilogue = [&] {
    if (a.affine != nullptr && threadIdx.x < S::channels / 2) {
      const int chunk = first_channel / 4 + threadIdx.x % (S::channels / 4);
      const int half = threadIdx.x / (S::channels / 4);
      start_cached_copy(affine + threadIdx.x,
                        reinterpret_cast<const Chunk*>(a.affine) + half * 2 * n.out + chunk,
                        chunk < 2 * n.out);
    }
    if (a.residual != nullptr) {
      each<S::packs>([&](int i) {
        start_copy(residual + i * S::threads, static_cast<const Chunk*>(a.residual) + index_of(i),
                   exists(i));
      });
    }
    if (a.mask != nullptr) {
      uint32_t bytes[S::packs];
      each<S::packs>([&](int i) { bytes[i] = exists(i) ? a.mask[index_of(i)] : 0; });
      each<S::packs>([&](int i) { masks[i / 4] |= bytes[i] << i % 4 * 8; });
    }
  };

  float sums[S::strips][4 * S::groups][4] = {};
  const auto arrived = [](int, int) {
    if constexpr (S::by_warpgroup) publish_to_warpgroups();
  };
  const auto accumulate = [&](int stage, const auto& fetch_next) {
    const SharedAddress x = SharedAddress::of(shared) + stage * S::stage_size;
    add_products<T, S>(sums, x, x + S::X::size, warp_row, warp_channel, fetch_next);
  };

  await_inputs();
  pipeline<S::stages>(n.steps, fetch, fetch_epilogue, arrived, accumulate);

  if (a.affine != nullptr) {
    each<S::groups>([&](int group) {
      const auto* factors = reinterpret_cast<const float*>(affine);
      const int pack = warp_channel / 8 + 4 * group + lane % 4;
      const Floats<8> scale = load<8>(factors, pack).floats();
      const Floats<8> shift = load<8>(factors + S::channels, pack).floats();
      each<2 * S::strips * 8>([&](int i) {
        float& sum = sums[i / 16][4 * group + i % 8 / 2][i / 8 % 2 * 2 + i % 2];
        sum = fma(sum, scale[i % 8], shift[i % 8]);
      });
    });
  }
  const Pair<T> low{T(clamp.low), T(clamp.low)}, high{T(clamp.high), T(clamp.high)};
  each<S::packs>([&](int i) {
    const int line = i / S::groups;
    Floats<8> values;
    each<8>([&](int c) {
      values[c] = sums[line / 2][i % S::groups * 4 + c / 2][line % 2 * 2 + c % 2];
    });
    if (a.residual != nullptr) {
      const auto terms = load<8>(reinterpret_cast<const T*>(residual), i * S::threads).floats();
      each<8>([&](int c) { values[c] += terms[c]; });
    }
    if (a.mask != nullptr) {
      each<8>(
          [&](int c) { values[c] = (masks[i / 4] >> (i % 4 * 8 + c) & 1) != 0 ? values[c] : 0; });
    }
    auto pairs = pairs_of(rounded<T>(values));
    if (a.new_mask != nullptr) {
      unsigned bits = 0;
      each<8>([&](int c) { bits |= clamp.passes(values[c]) ? 1U << c : 0; });
      if (exists(i)) a.new_mask[index_of(i)] = static_cast<uint8_t>(bits);
      // The limits are exact in 16 bits, so clamping may come after rounding, and take pairs.
      each<4>([&](int c) { pairs[c] = __hmin2_nan(__hmax2_nan(pairs[c], low), high); });
    }
    if (exists(i)) store(static_cast<Pair<T>*>(a.y), index_of(i), packed(pairs));
  });
}

template <class S>
Candidate candidate(const PointwiseProduct& p, const Gpu& gpu,
                    const PointwiseProduct::Prepare& prepare, std::size_t scratch_bytes) {
  const auto build = [=]() -> std::optional<Kernel> {
    const auto kernel = with_16_bits(p.dtype, [&]<class T>() { return multiply<T, S>; });
    const auto chunks = [](int64_t channels) { return static_cast<int>(channels / 8); };
    const int first_steps = ceil_div(chunks(p.in), S::chunks);
    const int steps = first_steps + ceil_div(chunks(p.more_in), S::chunks);
    const int64_t tiles_across = ceil_div(p.out, S::channels);
    const Sizes sizes{p.rows,      chunks(p.in), chunks(p.more_in), chunks(p.out),
                      first_steps, steps,        tiles_across};
    const int shared = std::min(steps, S::stages) * S::stage_size + S::channels / 2 +
                       (p.has_residual ? S::packs * S::threads : 0);
    const Grid grid{static_cast<unsigned>(ceil_div(p.rows, S::rows) * tiles_across), S::threads,
                    shared * sizeof(Chunk)};
    if (!allow_shared_bytes(gpu, kernel, grid.shared_bytes)) return {};
    return Kernel{[=, clamp = Clamp(p.activation)](const Launch& launch) {
                    enqueue(launch, grid, kernel, sizes, clamp, prepare(launch));
                  },
                  scratch_bytes};
  };
  return {(S::by_warpgroup ? "warpgroups " : "warps ") + std::to_string(S::rows) + "x" +
              std::to_string(S::channels) + "x" + std::to_string(8 * S::chunks) + " w" +
              std::to_string(S::threads / 32) + " s" + std::to_string(S::stages),
          build};
}

}  // namespace

std::vector<Candidate> PointwiseProduct::candidates(const Gpu& gpu, const Prepare& prepare,
                                                    std::size_t scratch_bytes) const {
  std::vector<Candidate> all;
  const auto offer = [&]<class S>(S) {
    all.push_back(candidate<S>(*this, gpu, prepare, scratch_bytes));
  };
  if (out > 64 && has_warpgroups(gpu)) {
    offer(Tiling<8, 1, 1, 4, 8, 3, 2>{});
    offer(Tiling<8, 1, 1, 4, 8, 2, 2>{});
    offer(Tiling<8, 1, 1, 4, 4, 4, 2>{});
    offer(Tiling<4, 1, 1, 4, 8, 2, 4>{});
    if (out > 128) offer(Tiling<8, 1, 1, 8, 8, 3, 1>{});
    if (out > 128) offer(Tiling<4, 1, 1, 8, 4, 4, 2>{});
  }
  if (out > 64) {
    offer(Tiling<4, 2, 2, 2, 4, 4, 2>{});
    offer(Tiling<4, 1, 1, 3, 4, 3, 5>{});
  }
  if (out > 32) {
    offer(Tiling<4, 1, 2, 2, 8, 3, 3>{});
    offer(Tiling<4, 1, 2, 2, 4, 3, 4>{});
  }
  offer(Tiling<4, 1, 2, 1, 4, 4, 5>{});
  if (out <= 32) offer(Tiling<4, 1, 2, 1, 8, 3, 3>{});
  return all;
}

}  // namespace convolt::cuda
