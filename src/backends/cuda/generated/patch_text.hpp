#pragma once

#include <string_view>

// The CUDA text of the convolutions that Hopper's warpgroups multiply. patch.hpp explains the
// layout, and patch_conv.cpp gives the constants. Places in shared memory count chunks.

namespace convolt::cuda::patch_text {

inline constexpr std::string_view common = R"cuda(
using Chunk = Words<16>;
constexpr int team_threads = 128;
constexpr int taps_across = copies_rows ? 1 : kernel_x, phases_across = copies_rows ? 1 : stride_x;
constexpr int tap_values = copies_rows ? kernel_x * channels : channels;

__device__ inline Chunk* shared(int place) { return static_cast<Chunk*>(dynamic_shared()) + place; }
__device__ inline int team_thread() { return threadIdx.x % team_threads; }
__device__ inline bool within(int i, int size) { return unsigned(i) < unsigned(size); }

// A factor in blocks of 8 × 8 values. The next block of the same sums is `deep` further on, and
// that of the next eight rows or columns of the result `wide`.
__device__ inline unsigned long long describe(unsigned address, unsigned deep, unsigned wide) {
  return (address + (deep << 16)) | static_cast<unsigned long long>(wide) << 32;
}

// Of a tap, and likewise of a pixel of the input.
__device__ constexpr int place_of(int y, int x) {
  return (y % stride_y * phases_across + x % phases_across) * phase_size + y / stride_y * pitch + x / phases_across;
}

struct Tile {
  long long image;
  int row, column;  // Among the tiles.

  __device__ explicit Tile(int index) : image(index / (down * across)), row(index / across % down), column(index % across) {}

  __device__ int top() const { return row * step_y + first_y; }
  __device__ int left() const { return column * step_x + first_x; }
  __device__ int first_value() const { return (left() * stride_x - before_x) * channels; }
};

// A team starts to copy a tile's input into a patch, or into raw rows.
__device__ inline void fetch_input(const T* x, const Tile& tile, int target) {
  constexpr int row_values = in_width * channels;
  constexpr int row_copies = copies_rows ? raw_pitch * 8 / raw_grain : in_columns * planes;
  const T* image = x + tile.image * (in_height * row_values);
  const int top = tile.top() * stride_y - before_y, first = tile.first_value() & -raw_grain;
  _Pragma("unroll 4") for (unsigned i = team_thread(); i < in_rows * row_copies; i += team_threads) {
    const unsigned row = i / row_copies, copy = i % row_copies;
    const int y = top + row, value = first + copy * raw_grain;
    const bool exists = within(y, in_height) && within(value, row_values);
    void* to = copies_rows ? static_cast<void*>(reinterpret_cast<T*>(shared(target)) + i * raw_grain)
                           : shared(target + copy % planes * plane_size + place_of(row, copy / planes));
    start_copy<2 * raw_grain>(to, image + (exists ? y * row_values + value : 0), exists);
  }
}

// A team makes a patch from raw rows.
__device__ inline void copy_rows(const Tile& tile, int raw, int patch) {
  constexpr int words = (tap_values + 1) / 2;
  _Pragma("unroll 2") for (unsigned i = team_thread(); i < in_rows * tile_width; i += team_threads) {
    const unsigned row = i / tile_width, column = i % tile_width;
    const unsigned first = (tile.first_value() & (raw_grain - 1)) + column * (stride_x * channels);
    const unsigned* from = reinterpret_cast<const unsigned*>(shared(raw + row * raw_pitch)) + first / 2;
    Chunk copy[planes] = {};
    EACH(w, words) copy[w / 4].at[w % 4] = funnel_shift(from[w], from[w + 1], first % 2 * 16);
    if (tap_values % 2 != 0) copy[planes - 1].at[(words - 1) % 4] &= 0xFFFF;
    EACH(p, planes) *shared(patch + p * plane_size + place_of(row, column)) = copy[p];
  }
}

template <int count>
__device__ inline void pin_all(float (&sums)[count]) { EACH(i, count) pin(sums[i]); }
)cuda";

/// The forward pass, with a pooling that may be 1 × 1. A block holds up to 64 filters. Each of its
/// teams takes a tile at a time: it multiplies, puts the rounded products into shared memory, and
/// makes the results from those. The teams take turns at the tensor cores.
///
/// The filters are the left factor, unless they are few. If `turned`, this is the input's gradient,
/// and the weight is channels × taps × filters with the taps counting from the other end.
///
/// The addresses are those of x, the weight, the bias, the residual, y, and the winners or the
/// partial sums.
inline constexpr std::string_view convolve = R"cuda(
constexpr int window_chunks = taps * planes, steps = (window_chunks + 1) / 2;
constexpr int strips = filters_first ? 1 : columns / 64, strip_sums = filters_first ? columns / 2 : 4 * group;

__device__ constexpr int offset_of(int chunk) {
  return chunk % planes * plane_size + place_of(chunk / planes / taps_across, chunk / planes % taps_across);
}

// The chunks of a window in the order of the sum, in which the second of a step lies after the first.
__device__ constexpr int chunk_at(int rank) {
  return (rank | 1) < window_chunks && offset_of(rank | 1) < offset_of(rank & ~1) ? rank ^ 1 : rank;
}

__device__ inline int product_place(unsigned pixel, int chunk) {
  return group == 8 ? 8 * pixel + (chunk ^ pixel % 8) : (group | 1) * pixel + chunk;
}

__device__ inline void fetch_filters(const T* weight, int first_filter) {
  _Pragma("unroll 2") for (unsigned i = threadIdx.x; i < 16 * steps * group; i += teams * team_threads) {
    const int row = i % 8, rank = turned ? i / 8 / group : i / 8 % (2 * steps), own = turned ? i / 8 % group : i / 8 / (2 * steps);
    const int tap = chunk_at(rank) / planes, value = chunk_at(rank) % planes * 8, filter = first_filter + 8 * own;
    const bool exists = rank < window_chunks && filter < filters;
    const T* from = weight + (!exists ? 0 : turned ? ((value + row) * taps + taps - 1 - tap) * filters + filter
                                                    : ((filter + row) * taps + tap) * tap_values + value);
    Chunk* to = shared((rank * group + own) * 8 + row);
    if (copies_rows) {
      Pack<T> pack = {};
      EACH(v, 8) if (exists && value + v < tap_values) pack.at[v] = from[v];
      store(reinterpret_cast<T*>(to), pack);
    } else {
      start_copy<16>(to, from, exists);
    }
  }
}

struct Products {
  float sums[strips][strip_sums];

  __device__ Products() {
    const float* bias = reinterpret_cast<const float*>(shared(bias_place));
    const int row = team_thread() / 32 * 16 + threadIdx.x % 32 / 4, column = threadIdx.x % 4 * 2;
    EACH(s, strips) EACH(i, strip_sums) sums[s][i] = !has_bias ? 0 : bias[filters_first ? row + i / 2 % 2 * 8 : i / 4 * 8 + column + i % 2];
    EACH(s, strips) pin_all(sums[s]);
  }

  __device__ void start(int patch) {
    const unsigned filters_at = address_of(0), patch_at = address_of(patch);
    begin_products();
    EACH(step, steps) EACH(s, strips) {
      // A last chunk without a partner gets zeros, since the filters' zeros would make NaN of an infinity.
      const int first = offset_of(chunk_at(2 * step));
      const int second = 2 * step + 1 < window_chunks ? offset_of(chunk_at(2 * step + 1)) : zeros_place - patch;
      const auto pixels = describe(patch_at + first + 64 * s, second - first, 8), weights = describe(filters_at + 16 * step * group, 8 * group, 8);
      start_product(sums[s], filters_first ? weights : pixels, filters_first ? pixels : weights);
    }
    close_products();
  }

  __device__ void finish(int target) {
    await_products();
    const int warp = team_thread() / 32, lane = threadIdx.x % 16;
    EACH(s, strips) {
      pin_all(sums[s]);
      EACH(j, strip_sums / 4) {
        const float* four = sums[s] + 4 * j;
        const int place = filters_first ? product_place(lane % 8, 2 * warp + lane / 8) + 64 * j
                                        : product_place(64 * s + 16 * warp + lane, j);
        store_fragments<filters_first>(shared(target + place), put_pair(T(), four[0], four[1]), put_pair(T(), four[2], four[3]));
      }
    }
  }
};

// A window's maxima, and their taps in pairs. The padding repeats the border.
struct Maxima {
  Chunk values, taps_of;

  __device__ void find(const Tile& tile, int products, int y, int x, int chunk) {
    const int top = y * pool_stride_y + first_y, left = x * pool_stride_x + first_x;
    EACH(tap, pool_y * pool_x) {
      const int row = pools_padding ? min(max(top + tap / pool_x, 0), out_height - 1) : top + tap / pool_x;
      const int column = pools_padding ? min(max(left + tap % pool_x, 0), out_width - 1) : left + tap % pool_x;
      const Chunk later = *shared(products + product_place((row - tile.top()) * pitch + column - tile.left(), chunk));
      EACH(w, 4) {
        if (has_winners) {
          const unsigned wins = tap == 0 ? ~0U : pair_beats(T(), later.at[w], values.at[w]);
          values.at[w] = later.at[w] & wins | values.at[w] & ~wins;
          taps_of.at[w] = ((row - top) * pool_x + column - left) * 0x10001 & wins | taps_of.at[w] & ~wins;
        } else {
          values.at[w] = tap == 0 ? later.at[w] : larger_pair(T(), later.at[w], values.at[w]);
        }
      }
    }
  }

  __device__ Words<8> winners() const {
    Words<8> bytes;
    EACH(w, 2) bytes.at[w] = low_bytes(taps_of.at[2 * w], taps_of.at[2 * w + 1]);
    return bytes;
  }
};

// A thread makes one chunk of every `stride`-th result. It reads for several at a time, since shared
// memory is slow to answer while the tensor cores read it.
struct Results {
  static constexpr int rows = step_y / pool_stride_y, in_row = step_x / pool_stride_x, stride = team_threads / group;
  static constexpr int items = (rows * in_row + stride - 1) / stride, most = pool_y * pool_x > 1 ? 2 : 8;
  static constexpr int rounds = (items + most - 1) / most, depth = (items + rounds - 1) / rounds;
  const Addresses& addresses;
  int first_filter;
  Real sums[2][8];

  __device__ void make(const Tile& tile, int products) {
    const int chunk = team_thread() % group;
    if (team_thread() >= stride * group || first_filter + 8 * chunk >= filters) return;
    const long long image = tile.image * (y_height * y_width * filters) + first_filter + 8 * chunk;
    _Pragma("unroll 1") for (unsigned first = team_thread() / group; first < rows * in_row; first += depth * stride) {
      int y[depth], x[depth];
      bool exists[depth];
      Chunk residuals[depth];
      Maxima maxima[depth];
      const auto at = [&](int d) { return image + (y[d] * y_width + x[d]) * filters; };
      EACH(d, depth) {
        const unsigned own = min(int(first + d * stride), rows * in_row - 1);
        y[d] = tile.row * rows + own / in_row;
        x[d] = tile.column * in_row + own % in_row;
        exists[d] = first + d * stride < rows * in_row && y[d] < y_height && x[d] < y_width;
        if (has_residual && exists[d]) residuals[d] = load(static_cast<const T*>(addresses.at[3]) + at(d));
        maxima[d].find(tile, products, y[d], x[d], chunk);
      }
      EACH(d, depth) if (exists[d]) {
        Chunk result = maxima[d].values;
        Real values[8];
        EACH(v, 8) values[v] = widen(unpack<T>(result).at[v]);
        if (has_residual) EACH(v, 8) values[v] += widen(unpack<T>(residuals[d]).at[v]);
        if (has_residual || activates) EACH(w, 4) result.at[w] = put_pair(T(), activate(values[2 * w]), activate(values[2 * w + 1]));
        if (has_sums) EACH(v, 8) sums[0][v] += values[v], sums[1][v] += values[v] * values[v];
        *reinterpret_cast<Chunk*>(static_cast<T*>(addresses.at[4]) + at(d)) = result;
        if (has_winners) *reinterpret_cast<Words<8>*>(static_cast<char*>(addresses.at[5]) + at(d)) = maxima[d].winners();
      }
    }
  }

  // The whole block calls it, when it needs its shared memory no longer.
  __device__ void write_sums(int walker) const {
    Real* all = reinterpret_cast<Real*>(shared(0));
    // One barrier is enough, but racecheck overlooks it if the teams have passed unequal numbers of their own.
    EACH(twice, 2) __syncthreads();
    EACH(i, 16) all[17 * threadIdx.x + i] = sums[i / 8][i % 8];
    EACH(twice, 2) __syncthreads();
    const int power = threadIdx.x / (8 * group), filter = threadIdx.x % (8 * group);
    if (power >= 2 || first_filter + filter >= filters) return;
    Real sum = 0;
    for (int i = 0; i < teams * stride; ++i) sum += all[17 * (i / stride * team_threads + i % stride * group + filter / 8) + 8 * power + filter % 8];
    static_cast<Real*>(addresses.at[5])[(2 * walker + power) * filters + first_filter + filter] = sum;
  }
};

__device__ inline void run(const Addresses& addresses) {
  const T* x = static_cast<const T*>(addresses.at[0]);
  const int team = team_index(), walker = blockIdx.x / parts, first_filter = blockIdx.x % parts * 64;
  const int products = teams_place + team * team_size, inputs = products + products_size;
  constexpr int input_size = copies_rows ? 0 : planes * plane_size;
  const int patch = inputs + raw_size;
  int index = walker + team * walkers;
  if (window_chunks % 2 != 0) for (int i = threadIdx.x; i < columns; i += teams * team_threads) *shared(zeros_place + i) = {};
  await_inputs();
  if (index < tiles) fetch_input(x, Tile(index), inputs);
  fetch_filters(static_cast<const T*>(addresses.at[1]), first_filter);
  if (has_bias && threadIdx.x < 64) {
    const int filter = min(first_filter + int(threadIdx.x), filters - 1);
    reinterpret_cast<float*>(shared(bias_place))[threadIdx.x] = widen(static_cast<const T*>(addresses.at[2])[filter]);
  }
  close_copies();
  await_copies<0>();
  publish_to_tensor_cores();
  __syncthreads();

  Results results{addresses, first_filter};
  _Pragma("unroll 1") for (int buffer = 0; index < tiles; index += teams * walkers, buffer = (buffer + 1) % buffers) {
    const Tile tile(index);
    const auto fetch_next = [&] {
      if (index + teams * walkers < tiles) fetch_input(x, Tile(index + teams * walkers), inputs + (buffer + 1) % buffers * input_size);
      close_copies();
    };
    await_copies<0>();
    if (copies_rows) {
      sync_team(team);
      copy_rows(tile, inputs, patch);
    }
    publish_to_tensor_cores();
    sync_team(team);
    if (copies_rows || buffers > 1) fetch_next();
    Products sums;
    if (index >= walkers) await_turn(team);
    sums.start(patch + buffer * input_size);
    if (index + walkers < tiles) pass_turn((team + 1) % teams);
    sums.finish(products);
    sync_team(team);
    if (!copies_rows && buffers == 1) fetch_next();
    results.make(tile, products);
  }
  if (has_sums) results.write_sums(walker);
}
)cuda";

/// The weight's gradient of up to 64 filters. One team loads the tiles, and each of the others
/// keeps the sums of some taps in its registers all along. The addresses are those of dy, x and the
/// partial sums.
inline constexpr std::string_view correlate = R"cuda(
constexpr int own_taps = taps / teams, patch_size = planes * plane_size;

__device__ inline int patch_of(int round) { return patches_place + round % (copies_rows ? 2 : buffers) * patch_size; }
__device__ inline int slopes_of(int round) { return round % buffers * (group * slope_plane); }

__device__ inline void load_tiles(const T* dy, const T* x, int walker, int first_filter) {
  const auto raw_of = [](int round) { return raw_place + round % buffers * (in_rows * raw_pitch); };
  const auto fetch = [&](int round) {
    if (walker + round * walkers >= tiles) return close_copies();
    const Tile tile(walker + round * walkers);
    const T* image = dy + tile.image * (out_height * out_width * filters);
    fetch_input(x, tile, copies_rows ? raw_of(round) : patch_of(round));
    _Pragma("unroll 4") for (unsigned i = team_thread(); i < tile_height * tile_width * group; i += team_threads) {
      const int row = i / group / tile_width, column = i / group % tile_width, filter = first_filter + i % group * 8;
      const bool exists = tile.top() + row < out_height && tile.left() + column < out_width && filter < filters;
      start_copy<16>(shared(slopes_of(round) + i % group * slope_plane + row * pitch + column),
                     image + (exists ? ((tile.top() + row) * out_width + tile.left() + column) * filters + filter : 0), exists);
    }
    close_copies();
  };
  _Pragma("unroll 1") for (int round = 0; round < buffers - 1; ++round) fetch(round);
  _Pragma("unroll 1") for (int round = 0; walker + round * walkers < tiles; ++round) {
    await_copies<buffers - 2>();
    if (copies_rows) {
      sync_team(0);
      copy_rows(Tile(walker + round * walkers), raw_of(round), patch_of(round));
    }
    publish_to_tensor_cores();
    sync_block();  // The others have also finished the round before.
    fetch(round + buffers - 1);
  }
}

__device__ inline void multiply_tiles(float* partials, int walker, int first_filter, int first_tap) {
  float sums[own_taps][4 * planes] = {};
  int offsets[own_taps];
  EACH(t, own_taps) offsets[t] = place_of((first_tap + t) / taps_across, (first_tap + t) % taps_across);
  _Pragma("unroll 1") for (int round = 0; walker + round * walkers < tiles; ++round) {
    sync_block();
    const unsigned slopes = address_of(slopes_of(round)), patch = address_of(patch_of(round));
    EACH(t, own_taps) pin_all(sums[t]);
    begin_products();
    EACH(step, columns / 16) EACH(t, own_taps)
      start_product(sums[t], describe(slopes + 16 * step, 8, slope_plane), describe(patch + offsets[t] + 16 * step, 8, plane_size));
    close_products();
    await_products();
    EACH(t, own_taps) pin_all(sums[t]);
  }
  EACH(t, own_taps) EACH(i, 2 * planes) {
    const int filter = first_filter + team_thread() / 32 * 16 + threadIdx.x % 32 / 4 + i % 2 * 8;
    const int value = i / 2 * 8 + threadIdx.x % 4 * 2;
    float* to = partials + ((walker * filters + filter) * taps + first_tap + t) * tap_values + value;
    const float pair[] = {sums[t][2 * i], sums[t][2 * i + 1]};
    if (filter >= filters) continue;
    if (copies_rows) {
      EACH(v, 2) if (value + v < tap_values) to[v] = pair[v];
    } else {
      Words<8> both;
      memcpy(&both, pair, sizeof both);
      *reinterpret_cast<Words<8>*>(to) = both;
    }
  }
}

__device__ inline void run(const Addresses& addresses) {
  const int team = team_index(), walker = blockIdx.x / parts, first_filter = blockIdx.x % parts * 64;
  // The margins are never written. Their zeros add nothing, but may spread an infinite x as NaN.
  for (int i = threadIdx.x; i < raw_place; i += (teams + 1) * team_threads) *shared(i) = {};
  publish_to_tensor_cores();
  __syncthreads();
  await_inputs();
  if (team == 0) load_tiles(static_cast<const T*>(addresses.at[0]), static_cast<const T*>(addresses.at[1]), walker, first_filter);
  else multiply_tiles(static_cast<float*>(addresses.at[2]), walker, first_filter, (team - 1) * own_taps);
}
)cuda";

}  // namespace convolt::cuda::patch_text
