// Resizing by a large factor, as of a segmenter's scores and their gradient. The large image is
// read or written in packs that run along its rows, wherever its pixels begin, so that any number
// of channels is as fast.

#include "backends/cuda/kernels/resample/table.cuh"

namespace convolt::cuda {
namespace {

/// The two sources of a place. A single source is named twice, with half its weight.
struct alignas(16) Blend {
  int first, second;
  float first_weight, second_weight;

  __device__ float of(float a, float b) const { return first_weight * a + second_weight * b; }
};

/// Of the rows, and then of the columns. Empty unless each place has one or two sources.
std::vector<Blend> blends_of(const ResampleTable& table) {
  std::vector<Blend> blends;
  for (int place = 1; place + 1 < std::ssize(table.starts); ++place) {
    const int count = table.starts[place + 1] - table.starts[place];
    if (count < 1 || count > 2) return {};
    const ResampleTable::Tap& a = table.taps[table.starts[place]];
    const ResampleTable::Tap& b = table.taps[table.starts[place + 1] - 1];
    blends.push_back({a.source, b.source, static_cast<float>(a.weight * count / 2),
                      static_cast<float>(b.weight * count / 2)});
  }
  return blends;
}

struct Enlargement {
  int64_t threads;
  int in_height, in_row, height, band_rows;
  Divisor channels, row_packs, bands;
};

/// A thread writes a pack of each row in a band, and keeps the two rows that it last filtered
/// along.
template <class T, int N>
__global__ void __launch_bounds__(block_threads)
    enlarge(Enlargement e, const Blend* blends, const T* from, T* to) {
  int64_t n = min(thread_index(), e.threads - 1);
  const int pack = e.row_packs.peel(n);
  const int top = e.bands.peel(n) * e.band_rows;
  Blend across[N];
  each<N>([&](int i) {
    int x = pack * N + i;
    const int channel = e.channels.peel(x);
    across[i] = blends[e.height + x];
    across[i].first = across[i].first * e.channels.value() + channel;
    across[i].second = across[i].second * e.channels.value() + channel;
  });
  Blend next = blends[top];
  await_inputs();
  if (thread_index() >= e.threads) return;
  const auto filtered = [&](int y) {
    const T* row = from + (n * e.in_height + y) * e.in_row;
    Floats<N> values;
    each<N>([&](int i) { values[i] = across[i].of(row[across[i].first], row[across[i].second]); });
    return values;
  };
  Floats<N> upper{};
  Floats<N> lower{};
  Blend kept{-1, -1};
  int64_t index = (n * e.height + top) * e.row_packs.value() + pack;
  for (int y = top, end = min(top + e.band_rows, e.height); y < end; ++y) {
    const Blend down = next;
    next = blends[y + 1];
    if (down.first != kept.first) upper = down.first == kept.second ? lower : filtered(down.first);
    if (down.second != kept.second) lower = filtered(down.second);
    kept = down;
    Floats<N> values;
    each<N>([&](int i) { values[i] = down.of(upper[i], lower[i]); });
    store(to, index, values);
    index += e.row_packs.value();
  }
}

template <class T>
std::optional<Kernel> enlarging_kernel(const ResampleTable& table, const Extents& result,
                                       const Gpu& gpu) {
  constexpr int N = full_width<T>;
  const int64_t row = table.out[2] * result.channels;
  const std::vector<Blend> on_host = blends_of(table);
  if (row % N != 0 || on_host.empty()) return {};
  // A tall band shares a thread's look-ups between more rows, but the GPU has to stay full.
  const int64_t tallest =
      std::clamp<int64_t>(result.size() / N / (1024 * gpu.multiprocessors), 4, 64);
  const int64_t bands = ceil_div(table.out[1], tallest);
  const Enlargement e{.threads = result.batch * bands * (row / N),
                      .in_height = table.in[1],
                      .in_row = static_cast<int>(table.in[2] * result.channels),
                      .height = table.out[1],
                      .band_rows = static_cast<int>(ceil_div(table.out[1], bands)),
                      .channels = result.channels,
                      .row_packs = row / N,
                      .bands = bands};
  return Kernel{[=, blends = uploaded(on_host, gpu)](const Launch& launch) {
    enqueue(launch, Grid::over(e.threads), enlarge<T, N>, e, blends.get(), launch.input<T>(),
            launch.output<T>());
  }};
}

/// One axis of a table, for a tensor that is `lines` × that axis × `packs`.
struct Filter {
  const int* starts;
  const Tap<float>* taps;
  int in;
  Divisor out;
  int64_t lines;
  int packs;
};

/// A thread takes one pack of the result. The places of a block are neighbours, which share
/// sources. Every other one walks its taps backwards, so that both read those at the same time.
template <class From, class To, int N>
__global__ void __launch_bounds__(block_threads)
    filter_axis(Filter f, Divisor tiles, const From* from, To* to) {
  constexpr int depth = 8;
  unsigned block = blockIdx.x;
  const int pack = tiles.peel(block) * blockDim.x + threadIdx.x;
  const int64_t target = int64_t{block} * blockDim.y + threadIdx.y;
  int64_t line = target;
  const int place = f.out.peel(line);
  const int count = f.starts[place + 1] - f.starts[place];
  const int step = place % 2 == 0 ? 1 : -1;
  const Tap<float>* own = f.taps + f.starts[place] + (step > 0 ? 0 : count - 1);
  await_inputs();
  if (line >= f.lines || pack >= f.packs) return;
  from += (line * f.in * f.packs + pack) * N;
  Floats<N> sum{};
  for (int first = 0; first < count; first += depth) {
    Tap<float> taps[depth];
    Packed<From, N> fetched[depth];
    each<depth>([&](int i) { taps[i] = own[step * min(first + i, count - 1)]; });
    each<depth>([&](int i) { fetched[i] = load<N>(from, taps[i].source * f.packs); });
    each<depth>([&](int i) {
      const Floats<N> values = fetched[i].floats();
      if (first + i < count) each<N>([&](int c) { sum[c] += taps[i].weight * values[c]; });
    });
  }
  store(to, target * f.packs + pack, sum);
}

template <class From, class To, int N>
void filter(const Launch& launch, const Filter& f, const From* from, To* to) {
  const int lanes = std::min(f.packs, warp_threads);
  const int places = block_threads / lanes;
  const int tiles = ceil_div(f.packs, lanes);
  const Grid grid{static_cast<unsigned>(ceil_div(f.lines * f.out.value(), places) * tiles),
                  dim3(lanes, places)};
  enqueue(launch, grid, filter_axis<From, To, N>, f, Divisor(tiles), from, to);
}

/// It filters down the columns into scratch memory, and then along the few rows that are left.
template <class T>
std::optional<Kernel> shrinking_kernel(const ResampleTable& table, const Extents& result,
                                       const Gpu& gpu) {
  constexpr int width = full_width<T>;
  const int64_t row = table.in[2] * result.channels;
  const int taps_down = table.starts[1 + table.out[1]] - table.starts[1];
  if (row % width != 0 || taps_down < table.in[1] || table.filling != 0) return {};
  const auto starts = uploaded(table.starts, gpu);
  const auto taps = uploaded(rounded_taps<float>(table), gpu);
  const int64_t rows = result.batch * table.out[1];
  const Filter down{starts.get() + 1, taps.get(),   table.in[1],
                    table.out[1],     result.batch, static_cast<int>(row / width)};
  const Filter across{down.starts + table.out[1],       taps.get(), table.in[2], table.out[2], rows,
                      static_cast<int>(result.channels)};
  return Kernel{[=, owners = std::pair(starts, taps)](const Launch& launch) {
                  auto* const between = static_cast<float*>(launch.scratch);
                  filter<T, float, width>(launch, down, launch.input<T>(), between);
                  filter<float, T, 1>(launch, across, between, launch.output<T>());
                },
                rows * row * sizeof(float)};
}

}  // namespace

std::optional<Kernel> far_resizing_kernel(const ResampleTable& table, const TensorType& result,
                                          const Gpu& gpu) {
  if (!is_flat(table) || result.dtype == DType::f64) return {};
  const Extents e = result.extents();
  return with_type(result.dtype, [&]<class T>() -> std::optional<Kernel> {
    // Where channels fill packs, the general kernel is as fast at doubling.
    const int factor = e.channels % full_width<T> == 0 ? 4 : 2;
    if (table.out[1] >= factor * table.in[1]) return enlarging_kernel<T>(table, e, gpu);
    if (table.in[1] >= 4 * table.out[1]) return shrinking_kernel<T>(table, e, gpu);
    return {};
  });
}

}  // namespace convolt::cuda
