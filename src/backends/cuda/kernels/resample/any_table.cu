// Padding, resizing and upsampling, each as a table of weighted sources.

#include <algorithm>

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/resample/table.cuh"
#include "backends/cuda/kernels/window.cuh"

namespace convolt::cuda {
namespace {

/// A `ResampleTable` on the GPU.
template <class R>
struct Table {
  const int* starts;
  const Tap<R>* taps;
  int in_depth, in_height, in_width;
  Places places;
  R filling;
};

/// A thread writes one pack in each of `Depth` examples, which share its look-ups in the table. It
/// loads two columns of sources at a time.
template <class T, int N, int Depth>
__global__ void __launch_bounds__(block_threads)
    resample(Table<Real<T>> table, int64_t batch, int size, const T* from, T* to) {
  const Place p = table.places.at(thread_index());
  const int packs = table.places.columns.value();
  const int* const by_row = table.starts + table.places.depth.value();
  const int* const by_column = by_row + table.places.height.value();
  const int first[] = {table.starts[p.z], by_row[p.y], by_column[p.x]};
  const int end[] = {table.starts[p.z + 1], by_row[p.y + 1], by_column[p.x + 1]};
  const int64_t n = p.n * Depth;
  await_inputs();
  if (n >= batch) return;
  const int in_size = table.in_depth * table.in_height * table.in_width * packs;
  const T* examples[Depth];
  each<Depth>(
      [&](int d) { examples[d] = from + (min(n + d, batch - 1) * in_size + p.column) * N; });
  Reals<T, N> sums[Depth] = {};
  const auto add = [&](const Packed<T, N>(&fetched)[Depth], Real<T> weight) {
    each<Depth>([&](int d) {
      const Reals<T, N> values = fetched[d].floats();
      each<N>([&](int c) { sums[d][c] += weight * values[c]; });
    });
  };
#pragma unroll 1
  for (int i = first[0]; i < end[0]; ++i) {
    const Tap<Real<T>> z = table.taps[i];
#pragma unroll 1
    for (int j = first[1]; j < end[1]; ++j) {
      const Tap<Real<T>> y = table.taps[j];
      const int line = (z.source * table.in_height + y.source) * table.in_width;
#pragma unroll 1
      for (int k = first[2]; k < end[2]; k += 2) {
        const bool is_pair = k + 1 < end[2];
        const Tap<Real<T>> x[] = {table.taps[k], table.taps[k + is_pair]};
        Packed<T, N> fetched[2][Depth];
        each<2 * Depth>([&](int f) {
          if (f < Depth || is_pair)
            fetched[f / Depth][f % Depth] =
                load<N>(examples[f % Depth], (line + x[f / Depth].source) * packs);
        });
        add(fetched[0], z.weight * y.weight * x[0].weight);
        if (is_pair) add(fetched[1], z.weight * y.weight * x[1].weight);
      }
    }
  }
  const bool is_filled = first[0] == end[0] || first[1] == end[1] || first[2] == end[2];
  const int64_t index = thread_index() + (n - p.n) * size;
  each<Depth>([&](int d) {
    if (is_filled) each<N>([&](int c) { sums[d][c] = table.filling; });
    if (n + d < batch) store(to, index + int64_t{d} * size, sums[d]);
  });
}

/// What a block of `resample_in_two` takes: some rows of the result, and some of their packs.
struct Band {
  int64_t rows;  ///< Of all examples.
  int lines;
  Divisor packs, tiles_across, in_width;
};

/// For filters with many taps. It filters down the columns into shared memory, and then along the
/// rows, so that an output costs the sum of both filters' taps and not their product.
template <class T, int N>
__global__ void __launch_bounds__(block_threads)
    resample_in_two(Table<Real<T>> table, Band band, const T* from, T* to) {
  extern __shared__ uint4 shared[];
  auto* const filtered = reinterpret_cast<Real<T>*>(shared);  // By element of a pack, then by item.
  const Places& out = table.places;
  const int packs = out.columns.value();
  const int* const by_row = table.starts + 1;
  const int* const by_column = by_row + out.height.value();
  unsigned block = blockIdx.x;
  const int first_pack = band.tiles_across.peel(block) * band.packs.value();
  const int64_t first_row = int64_t{block} * band.lines;
  const auto lines = static_cast<int>(min(band.rows - first_row, int64_t{band.lines}));
  const int items = lines * table.in_width * band.packs.value();
  constexpr int part = N < 4 ? N : 4;  // Wider accesses would collide in the banks.
  await_inputs();
  for (int item = threadIdx.x; item < items; item += block_threads) {
    int line = item;
    const int pack = first_pack + band.packs.peel(line);
    const int x = band.in_width.peel(line);
    int64_t n = first_row + line;
    const int y = out.height.peel(n);
    const T* column = from + ((n * table.in_height * table.in_width + x) * packs + pack) * N;
    Reals<T, N> sum{};
    for (int first = by_row[y], end = by_row[y + 1]; first < end; first += 4) {
      Tap<Real<T>> taps[4];
      Packed<T, N> fetched[4];
      each<4>([&](int i) {
        taps[i] = table.taps[min(first + i, end - 1)];
        fetched[i] = load<N>(column, taps[i].source * table.in_width * packs);
      });
      each<4>([&](int i) {
        const Reals<T, N> values = fetched[i].floats();
        if (first + i < end) each<N>([&](int c) { sum[c] += taps[i].weight * values[c]; });
      });
    }
    each<N / part>([&](int i) {
      Reals<T, part> piece;
      each<part>([&](int c) { piece[c] = sum[i * part + c]; });
      store(filtered, i * items + item, piece);
    });
  }
  __syncthreads();
  for (int item = threadIdx.x; item < lines * out.width.value() * band.packs.value();
       item += block_threads) {
    int line = item;
    const int pack = band.packs.peel(line);
    const int x = out.width.peel(line);
    Reals<T, N> sum{};
#pragma unroll 4
    for (int k = by_column[x], end = by_column[x + 1]; k < end; ++k) {
      const Tap<Real<T>> tap = table.taps[k];
      const int source = (line * table.in_width + tap.source) * band.packs.value() + pack;
      each<N / part>([&](int i) {
        const Reals<T, part> piece = load<part>(filtered, i * items + source).floats();
        each<part>([&](int c) { sum[i * part + c] += tap.weight * piece[c]; });
      });
    }
    store(to, ((first_row + line) * out.width.value() + x) * packs + first_pack + pack, sum);
  }
}

/// Empty unless the table is a flat image's, and reads each value many times. The tables of such
/// filters have no filling.
std::optional<Band> band_for(const ResampleTable& table, int64_t batch, int64_t packs,
                             int most_items) {
  const auto taps_between = [&](int first, int count) -> int64_t {
    return table.starts[first + count] - table.starts[first];
  };
  const int64_t values =
      std::max(int64_t{table.in[1]} * table.in[2], int64_t{table.out[1]} * table.out[2]);
  if (!is_flat(table) || table.filling != 0 || table.in[2] > most_items ||
      taps_between(1, table.out[1]) * taps_between(1 + table.out[1], table.out[2]) < 6 * values) {
    return {};
  }
  int64_t own = std::min<int64_t>(packs, most_items / table.in[2]);
  while (packs % own != 0) --own;
  return Band{batch * table.out[1], static_cast<int>(most_items / (own * table.in[2])), own,
              packs / own, table.in[2]};
}

Kernel resample_kernel(const Problem& problem, const Gpu& gpu) {
  const ResampleTable given = ResampleTable::of(problem);
  if (const auto kernel = far_resizing_kernel(given, problem.output(), gpu)) return *kernel;
  const Window sizes{3, {given.out[0]}, {given.out[1]}, {given.out[2]}};
  const Extents e = problem.output().extents();
  return with_packs(problem.output().dtype, e.channels, [&]<class T, int N>() {
    const auto starts = uploaded(given.starts, gpu);
    const auto taps = uploaded(rounded_taps<Real<T>>(given), gpu);
    const Table<Real<T>> table{starts.get(),
                               taps.get(),
                               given.in[0],
                               given.in[1],
                               given.in[2],
                               Places(sizes, &WindowAxis::in, e.channels / N),
                               static_cast<Real<T>>(given.filling)};
    constexpr int shared_bytes = 32 << 10;
    if (const auto band =
            band_for(given, e.batch, e.channels / N, shared_bytes / (8 * sizeof(Real<T>)))) {
      const Grid grid{
          static_cast<unsigned>(ceil_div(band->rows, band->lines) * band->tiles_across.value()),
          block_threads, shared_bytes / 8 * N};
      return Kernel{[=, owners = std::pair(starts, taps), band = *band](const Launch& launch) {
        enqueue(launch, grid, resample_in_two<T, N>, table, band, launch.input<T>(),
                launch.output<T>());
      }};
    }
    const auto size = static_cast<int>(e.size() / e.batch / N);
    const int depth = e.batch >= 8 && e.size() / N >= 1 << 18 ? 4 : 1;
    const auto kernel = depth == 1 ? resample<T, N, 1> : resample<T, N, 4>;
    return Kernel{[=, owners = std::pair(starts, taps)](const Launch& launch) {
      enqueue(launch, Grid::over(ceil_div(e.batch, depth) * size), kernel, table, e.batch, size,
              launch.input<T>(), launch.output<T>());
    }};
  });
}

const KernelDefs kernels{{&resample_op, own<resample_kernel>},
                         {&resample_grad_op, own<resample_kernel>}};

}  // namespace
}  // namespace convolt::cuda
