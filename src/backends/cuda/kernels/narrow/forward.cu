// A block keeps up to 64 filters in shared memory and goes through tiles of the output. A warp
// multiplies 32 pixels' windows by all of those filters at a time, so a lane ends up with four
// pixels. Under pooling those four are one window, and the maximum needs no other lane.
//
// The gradient of the input is the same convolution of dy, with the filters turned round.

#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/narrow/narrow.hpp"
#include "backends/cuda/kernels/narrow/patch.cuh"
#include "ops/nn/conv_pool.hpp"
#include "ops/nn/pool.hpp"

namespace convolt::cuda {
namespace {

constexpr int warps = 4;
constexpr int threads = warps * warp_threads;

enum class Ending { store, sum, pool };

struct Settings {
  Patch patch;
  Divisor units_across;  ///< A unit is a pixel, or under pooling a window of four.
  int filters;
  bool turned;
  Divisor turned_taps;
  Divisor turned_chunks;  ///< Of filters.
  Clamp clamp;
  Smooth smooth;
  bool ignore_nan;
};

template <class T>
struct Arguments {
  const T *x, *weight, *bias;
  T* y;
  uint8_t* winners;
  float* partial_sums;
};

/// A lane holds two columns of each group of 8 filters. The filters are assigned to the groups so
/// that those of `together` groups are neighbours in memory, and are stored as one word.
template <int Groups>
struct FilterOrder {
  static constexpr int together = Groups % 4 == 0 ? 4 : Groups % 2 == 0 ? 2 : 1;
  static constexpr int run = 2 * together;

  __device__ static int filter(int group, int column) {
    return group / together * 4 * run + column / 2 * run + group % together * 2 + column % 2;
  }

  /// The inverse: group × 8 + column.
  __device__ static int slot(int filter) {
    const int group = filter / (4 * run) * together + filter % run / 2;
    return group * 8 + filter / run % 4 * 2 + filter % 2;
  }
};

/// Where everything lies in shared memory, in chunks.
struct Shared {
  int steps;  ///< Of two chunks each.
  int filter_pitch, patch, offsets, bias, end;

  CONVOLT_HOST_DEVICE Shared(const Patch& p, int groups)
      : steps(ceil_div(p.window_chunks(), 2)),
        filter_pitch(2 * steps + 1),
        patch(8 * groups * filter_pitch),
        offsets(patch + p.chunks()),
        bias(offsets + ceil_div(2 * steps, 4)),
        end(bias + 2 * groups) {}
};

template <int Groups>
__device__ void load_filters(const Settings& s, const Shared& at, const void* weight,
                             Chunk* filters) {
  const int first = blockIdx.y * Groups * 8;
  const auto* values = static_cast<const uint16_t*>(weight);
  const int chunks = s.patch.window_chunks();
#pragma unroll 2
  for (int i = threadIdx.x; i < Groups * 8 * 2 * at.steps; i += threads) {
    const int slot = i % (Groups * 8);
    const int chunk = i / (Groups * 8);
    const int filter = first + FilterOrder<Groups>::filter(slot / 8, slot % 8);
    const uint16_t* from = values + filter * s.patch.window_values();
    Chunk* to = filters + slot * at.filter_pitch + chunk;
    if (filter >= s.filters || chunk >= chunks) {
      *to = {};
    } else if (s.patch.copies_rows()) {
      Pack<uint16_t, 8> pack;
      each<8>([&](int j) {
        const int index = s.patch.filter_index(chunk, j);
        pack[j] = index < 0 ? 0 : from[index];
      });
      *to = packed(pack).words[0];
    } else if (!s.turned) {
      start_copy(to, reinterpret_cast<const Chunk*>(from) + chunk, true);
    }
  }
  if (!s.turned) return;
  // The weight is channels × taps × filters here, and its taps count from the other end.
  const int taps = s.turned_taps.value();
  const int channels = s.patch.window_values() / taps;
#pragma unroll 4
  for (int i = threadIdx.x; i < chunks * s.filters; i += threads) {
    const Pack<uint16_t, 8> pack = load<8>(values, i).unpacked();
    int channel = i;
    const int filter = s.turned_chunks.peel(channel) * 8 - first;
    const int tap = taps - 1 - s.turned_taps.peel(channel);
    if (filter < 0 || filter >= Groups * 8) continue;
    each<8>([&](int j) {
      Chunk* row = filters + FilterOrder<Groups>::slot(filter + j) * at.filter_pitch;
      reinterpret_cast<uint16_t*>(row)[tap * channels + channel] = pack[j];
    });
  }
}

/// c[half][group] is a 16 × 8 block; a lane's four pixels are rows l / 4 + 8 i.
template <int Groups>
struct Products {
  float c[2][Groups][4];

  __device__ float at(int pixel, int group, int column) const {
    return c[pixel / 2][group][pixel % 2 * 2 + column];
  }

  /// `starts` are those of the windows whose rows this lane names, one in each half.
  template <class T>
  __device__ void compute(const Chunk* shared, const Shared& at, int window_chunks,
                          const int (&starts)[2]) {
    const int lane = threadIdx.x % warp_threads;
    const auto* bias = reinterpret_cast<const float2*>(shared + at.bias);
    each<Groups>([&](int group) {
      const float2 pair = bias[group * 4 + lane % 4];
      each<8>([&](int i) { c[i / 4][group][i % 4] = i % 2 == 0 ? pair.x : pair.y; });
    });
    const int* offsets = reinterpret_cast<const int*>(shared + at.offsets) + lane / 16;
    const SharedAddress origin = SharedAddress::of(shared);
    const SharedAddress windows[2] = {origin + at.patch + starts[0], origin + at.patch + starts[1]};
    SharedAddress filters[ceil_div(Groups, 2)];
    each<ceil_div(Groups, 2)>([&](int pair) {
      const int group = min(2 * pair + lane / 16, Groups - 1);
      filters[pair] = origin + (8 * group + lane % 8) * at.filter_pitch + lane / 8 % 2;
    });
    const auto step = [&](int chunk, bool is_half) {
      const int offset = offsets[chunk];
      uint4 a[2] = {load_fragments(windows[0] + offset), load_fragments(windows[1] + offset)};
      // Not left to the filters' zeros, since 0 × infinity is NaN.
      if (is_half) a[0].z = a[0].w = a[1].z = a[1].w = 0;
      each<ceil_div(Groups, 2)>([&](int pair) {
        const uint4 b = load_fragments(filters[pair] + chunk);
        each<2>([&](int half) {
          multiply_add<T>(c[half][2 * pair], a[half], b.x, b.y);
          if (2 * pair + 1 < Groups) multiply_add<T>(c[half][2 * pair + 1], a[half], b.z, b.w);
        });
      });
    };
#pragma unroll 2
    for (int chunk = 0; chunk + 1 < window_chunks; chunk += 2) step(chunk, false);
    if (window_chunks % 2 != 0) step(window_chunks - 1, true);
  }
};

/// Stores `make(first group)` for each run of this lane's filters, if `exists`. `row` is where the
/// first run goes, and `room` how many filters there are from it on.
template <int Groups, class T, class Maker>
__device__ void store_runs(T* row, int room, bool exists, const Maker& make) {
  using Order = FilterOrder<Groups>;
  each<Groups / Order::together>([&](int i) {
    const auto run = make(i * Order::together);
    if (exists && 4 * Order::run * i < room) store(row, 4 * i, run);
  });
}

/// Windows in the lower half of a fragment have their columns swapped, so that its eight rows,
/// which would be every second pixel, fall on different banks.
__device__ bool is_swapped(int fragment_row) { return fragment_row >= 4; }

/// The maxima of this lane's window, and their taps.
template <int Groups>
struct Maxima {
  float best[2 * Groups];
  uint8_t winners[2 * Groups];

  __device__ Maxima(const Products<Groups>& products, bool ignore_nan) {
    const bool swapped = is_swapped(threadIdx.x % warp_threads / 4);
    const auto at = [&](int tap, int i) {
      return swapped ? products.at(tap ^ 1, i / 2, i % 2) : products.at(tap, i / 2, i % 2);
    };
    float any = 0;
    each<2 * Groups>([&](int i) {
      const float upper = larger(at(0, i), at(1, i));
      best[i] = larger(upper, larger(at(2, i), at(3, i)));
      const bool is_upper = upper == best[i];
      winners[i] = (is_upper ? 0 : 2) + ((is_upper ? at(0, i) : at(2, i)) == best[i] ? 0 : 1);
      any = larger(any, best[i]);
    });
    if (any == any) return;
    // The exact rule costs twice as much, and differs only for NaN.
    each<8 * Groups>([&](int step) {
      const int i = step / 4;
      const int tap = step % 4;
      const bool wins = tap == 0 || beats(at(tap, i), best[i], ignore_nan);
      best[i] = wins ? at(tap, i) : best[i];
      winners[i] = wins ? tap : winners[i];
    });
  }
};

/// Adds up a block's sums, by their slots, and writes them to its row of the partial sums.
template <int Groups>
__device__ void write_sums(float (&sums)[2][Groups][2], float* shared, int filters,
                           float* partials) {
  const int lane = threadIdx.x % warp_threads;
  __syncthreads();
  each<4 * Groups>([&](int i) {
    float sum = sums[i / 2 / Groups][i / 2 % Groups][i % 2];
    for (int step = 4; step < warp_threads; step *= 2)
      sum += __shfl_xor_sync(whole_warp, sum, step);
    if (lane < 4) shared[(i / 2 * 8 + lane * 2 + i % 2) * warps + threadIdx.x / warp_threads] = sum;
  });
  __syncthreads();
  const int power = threadIdx.x / (8 * Groups);
  const int filter = blockIdx.y * Groups * 8 +
                     FilterOrder<Groups>::filter(threadIdx.x / 8 % Groups, threadIdx.x % 8);
  if (power >= 2 || filter >= filters) return;
  float sum = 0;
  each<warps>([&](int warp) { sum += shared[threadIdx.x * warps + warp]; });
  partials[(blockIdx.x * 2 + power) * filters + filter] = sum;
}

template <class T, int Groups, Ending End>
__global__ void __launch_bounds__(threads, End == Ending::sum && Groups == 8 ? 3 : 4)
    convolve(Settings s, Arguments<T> a) {
  extern __shared__ Chunk shared[];
  constexpr int side = End == Ending::pool ? 2 : 1;
  constexpr int run = FilterOrder<Groups>::run;
  const Patch& patch = s.patch;
  const Shared at(patch, Groups);
  const int lane = threadIdx.x % warp_threads;
  for (int chunk = threadIdx.x; chunk < 2 * at.steps; chunk += threads) {
    reinterpret_cast<int*>(shared + at.offsets)[chunk] =
        patch.chunk_offset(min(chunk, patch.window_chunks() - 1));
  }
  await_inputs();
  load_filters<Groups>(s, at, a.weight, shared);
  if (threadIdx.x < Groups * 8) {
    const int filter =
        blockIdx.y * Groups * 8 + FilterOrder<Groups>::filter(threadIdx.x / 8, threadIdx.x % 8);
    reinterpret_cast<float*>(shared + at.bias)[threadIdx.x] =
        a.bias != nullptr && filter < s.filters ? static_cast<float>(a.bias[filter]) : 0;
  }

  [[maybe_unused]] float sums[2][Groups][2] = {};
  const int out_height = patch.out_height() / side;
  const int out_width = patch.out_width() / side;
  const int first_filter = blockIdx.y * Groups * 8 + lane % 4 * run;
  const int room = s.filters - first_filter;
  // Read through a shuffle, the compiler knows that a warp's lanes loop together.
  const int warp = __shfl_sync(whole_warp, threadIdx.x / warp_threads, 0);
  for (int64_t index = blockIdx.x; index < patch.tiles; index += gridDim.x) {
    const PatchTile tile = patch.tile(index);
    __syncthreads();
    patch.fill(shared + at.patch, a.x, tile);
    finish_copies();
    const int units =
        min(patch.tile_height / side, out_height - tile.top / side) * s.units_across.value();
    const int room_across = out_width - tile.left / side;
    const int64_t corner =
        ((tile.n * out_height + tile.top / side) * out_width + tile.left / side) * s.filters +
        first_filter;
    struct Place {
      int offset;  // From the corner.
      bool exists;
    };
    const auto place_of = [&](int unit) {
      int y = unit;
      const int x = s.units_across.peel(y);
      return Place{(y * out_width + x) * s.filters, unit < units && x < room_across};
    };
    constexpr int pass = warp_threads / (side * side);
    for (int first = warp * pass; first < units; first += warps * pass) {
      int starts[2];
      each<2>([&](int half) {
        int y = min(first + (End == Ending::pool ? lane % 8 : half * 16 + lane % 16), units - 1);
        const int x = s.units_across.peel(y);
        starts[half] =
            End == Ending::pool
                ? patch.window_start(2 * y + half, 2 * x + (lane / 8 % 2 ^ is_swapped(lane % 8)))
                : patch.window_start(y, x);
      });
      Products<Groups> products;
      products.template compute<T>(shared, at, patch.window_chunks(), starts);

      if constexpr (End == Ending::pool) {
        const Maxima<Groups> maxima(products, s.ignore_nan);
        const Place place = place_of(first + lane / 4);
        store_runs<Groups>(a.y + corner + place.offset, room, place.exists, [&](int group) {
          Floats<run> values;
          each<run>([&](int i) { values[i] = s.clamp(maxima.best[2 * group + i]); });
          return rounded<T>(values);
        });
        if (a.winners == nullptr) continue;
        store_runs<Groups>(a.winners + corner + place.offset, room, place.exists, [&](int group) {
          Pack<uint8_t, run> winners;
          each<run>([&](int i) { winners[i] = maxima.winners[2 * group + i]; });
          return packed(winners);
        });
      } else {
        if constexpr (End == Ending::store) {
          s.smooth.apply<8 * Groups>(
              [&](int i) -> float& { return products.c[i / 4 % 2][i / 8][i % 4]; });
        }
        each<4>([&](int pixel) {
          const Place place = place_of(first + 8 * pixel + lane / 4);
          store_runs<Groups>(a.y + corner + place.offset, room, place.exists, [&](int group) {
            Floats<run> values;
            each<run>([&](int i) {
              values[i] = products.at(pixel, group + i / 2, i % 2);
              if constexpr (End == Ending::store) {
                values[i] = s.clamp(values[i]);
              } else if (place.exists) {
                sums[0][group + i / 2][i % 2] += values[i];
                sums[1][group + i / 2][i % 2] += values[i] * values[i];
              }
            });
            return rounded<T>(values);
          });
        });
      }
    }
  }
  if constexpr (End == Ending::sum) {
    write_sums(sums, reinterpret_cast<float*>(shared), s.filters, a.partial_sums);
  }
}

template <class T, int Groups, Ending End>
std::optional<Kernel> convolve_kernel(const Settings& settings, const Gpu& gpu) {
  const auto kernel = convolve<T, Groups, End>;
  const std::size_t shared_bytes = Shared(settings.patch, Groups).end * sizeof(Chunk);
  const int resident = blocks_with_shared(gpu, kernel, threads, shared_bytes);
  if (resident < 2 * gpu.multiprocessors) return {};  // One block must load while another computes.
  const int parts = ceil_div(settings.filters, 8 * Groups);
  const auto blocks =
      static_cast<int>(std::min<int64_t>(settings.patch.tiles, std::max(resident / parts, 1)));
  const Grid grid{dim3(blocks, parts), threads, shared_bytes};
  return Kernel{
      [=](const Launch& launch) {
        Arguments<T> a{
            launch.input<T>(0), launch.input<T>(1),        launch.input<T>(Weighted::bias),
            launch.output<T>(), launch.output<uint8_t>(1), static_cast<float*>(launch.scratch)};
        float* totals = launch.output<float>(Conv::sums);
        if (blocks == 1) a.partial_sums = totals;
        enqueue(launch, grid, kernel, settings, a);
        if constexpr (End == Ending::sum) {
          const Sums<float, 2> sums{{totals, totals + settings.filters}, a.partial_sums};
          finish_sums(launch, sums, blocks, settings.filters);
        }
      },
      End == Ending::sum ? Sums<float, 2>::scratch_bytes(blocks, settings.filters) : 0};
}

template <class T, Ending End>
std::optional<Kernel> with_groups(const Settings& settings, const Gpu& gpu) {
  const int groups = settings.filters / 8;
  if (groups <= 2) return convolve_kernel<T, 2, End>(settings, gpu);
  if (groups == 3) return convolve_kernel<T, 3, End>(settings, gpu);
  if (round_up(groups, 4) < round_up(groups, 8)) return convolve_kernel<T, 4, End>(settings, gpu);
  return convolve_kernel<T, 8, End>(settings, gpu);
}

template <Ending End>
std::optional<Kernel> with_16_bits(DType dtype, const Settings& settings, const Gpu& gpu) {
  return dtype == DType::f16 ? with_groups<__half, End>(settings, gpu)
                             : with_groups<__nv_bfloat16, End>(settings, gpu);
}

/// The part of the convolution that whole 2 × 2 windows cover, if those are all the windows.
std::optional<Convolution> under_pooling(Convolution conv, const ConvPool& parts) {
  if (!parts.pools_whole_squares()) return {};
  const Window window = parts.pool.attrs.get<PoolSettings>().window;
  conv.window.height.out = 2 * window.height.out;
  conv.window.width.out = 2 * window.width.out;
  return conv;
}

}  // namespace

std::vector<Candidate> narrow_conv_candidates(const Problem& problem, const Gpu& gpu) {
  const bool turned = problem.is(conv_data_grad_op);
  const bool pools = problem.is(conv_pool_op);
  const Activation activation = Activation::of(problem.attrs);
  std::optional<Convolution> conv = Convolution::of(problem);
  if (turned) conv = conv->flipped();
  if (pools) conv = under_pooling(*conv, ConvPool::of(problem));
  if (!conv || !Patch::suits(*conv, gpu) ||
      !(activation.is_clamp() || (Smooth::has(activation) && !pools)) ||
      problem.input(Weighted::residual).present()) {
    return {};
  }
  const int side = pools ? 2 : 1;
  const auto filters = static_cast<int>(conv->y.shape[1]);
  return for_each_tiling(conv->window, conv->x, side, [&](const Patch& patch) {
    const Settings settings{patch,
                            patch.tile_width / side,
                            filters,
                            turned,
                            conv->window.volume(),
                            filters / 8,
                            Clamp(activation),
                            Smooth(activation),
                            pools && problem.attrs.get<PoolSettings>().ignore_nan};
    if (pools) return with_16_bits<Ending::pool>(conv->x.dtype, settings, gpu);
    return problem.output(Conv::sums).present()
               ? with_16_bits<Ending::sum>(conv->x.dtype, settings, gpu)
               : with_16_bits<Ending::store>(conv->x.dtype, settings, gpu);
  });
}

}  // namespace convolt::cuda
