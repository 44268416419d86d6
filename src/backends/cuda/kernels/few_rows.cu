// A convolution or a linear layer with few pixels, which is bound by latency. A block takes a tile
// so small that there is one for every multiprocessor, and its warps share the depth of the sums.
//
// Nothing is staged. A lane loads 16 bytes of a pixel and of a filter, and hands them to the tensor
// cores as they are: that shuffles the terms of a sum, but alike on both sides.

#include "backends/cuda/kernels/pointwise/tile.cuh"
#include "backends/cuda/kernels/window.cuh"
#include "ops/nn/conv.hpp"
#include "ops/nn/linear.hpp"

namespace convolt::cuda {
namespace {

constexpr int most_warps = 16;

/// A step has a chunk for each of four lanes.
struct Sizes {
  Geometry g;   ///< With the input's chunks as its columns, and one for the output.
  Places taps;  ///< Likewise.
  int rows, filters;
  int chunks;  ///< Of a filter.
  int warp_steps = 0;
  Divisor tiles_across;

  Sizes(const Window& window, int64_t row_count, int64_t channels, int64_t filter_count)
      : g(window, channels / 8, 1),
        taps(window, &WindowAxis::kernel, channels / 8),
        rows(static_cast<int>(row_count)),
        filters(static_cast<int>(filter_count)),
        chunks(static_cast<int>(window.volume() * channels / 8)) {}
};

template <class T>
struct Arguments {
  const Chunk *x, *weight;
  const T *bias, *residual;
  T* y;
};

/// Where a pixel's window starts in x.
struct Corner {
  int y, x, offset;

  __device__ static Corner of(const Geometry& g, int row) {
    const int x = g.width.source(g.outputs.width.peel(row), 0);
    const int y = g.height.source(g.outputs.height.peel(row), 0);
    return {y, x, ((row * g.height.in + y) * g.width.in + x) * g.inputs.columns.value()};
  }
};

/// A net's weights seldom fit in the L2 cache, so they set off while the last layer still runs.
/// That cache is coherent, which makes this safe even if that layer writes them.
__device__ void prefetch(const Chunk* weight, int chunks) {
  for (int i = 4 * thread_index(); i < chunks; i += 4 * gridDim.x * blockDim.x)
    asm volatile("prefetch.global.L2 [%0];" ::"l"(weight + i));
}

/// A tile has `Strips` × 16 pixels and `Groups` × 8 filters. A warp loads `Depth` steps at a time,
/// and in the end adds up what all warps have for one of the tile's fragments.
template <class T, int Strips, int Groups, int Depth>
__global__ void __launch_bounds__(most_warps* warp_threads)
    multiply_few_rows(const __grid_constant__ Sizes n, Clamp clamp, AnyActivation other,
                      Arguments<T> a) {
  extern __shared__ float4 partial_sums[];  // By warp, fragment and lane.
  constexpr int fragments = Strips * Groups;
  prefetch(a.weight, n.filters * n.chunks);
  const int lane = threadIdx.x % warp_threads;
  const int warp = threadIdx.x / warp_threads;
  int tile = blockIdx.x;
  const int first_filter = n.tiles_across.peel(tile) * 8 * Groups;
  const int first_row = tile * 16 * Strips + lane / 4;
  Corner corners[2 * Strips];
  int filters[Groups];
  each<2 * Strips>(
      [&](int i) { corners[i] = Corner::of(n.g, min(first_row + 8 * i, n.rows - 1)); });
  each<Groups>(
      [&](int i) { filters[i] = min(first_filter + 8 * i + lane / 4, n.filters - 1) * n.chunks; });
  const int own_row = first_row + warp / Groups * 16;
  const int own_pair = (first_filter + warp % Groups * 8) / 2 + lane % 4;
  const auto writes = [&](int half) {
    return warp < fragments && own_row + 8 * half < n.rows && 2 * own_pair < n.filters;
  };
  const auto own_index = [&](int half) {
    return (own_row + 8 * half) * (n.filters / 2) + own_pair;
  };
  const int end = min(4 * (warp + 1) * n.warp_steps, n.chunks);
  int first = 4 * warp * n.warp_steps;
  int sources[Depth][2 * Strips];  // In x; -1 for zeros.
  const auto locate = [&] {
    each<Depth>([&](int d) {
      int tap = first + 4 * d + lane % 4;
      const bool exists = tap < end;
      const int column = n.taps.columns.peel(tap);
      const int across = n.taps.width.peel(tap) * n.g.width.dilation;
      const int down = tap * n.g.height.dilation;
      const int offset = (down * n.g.width.in + across) * n.taps.columns.value() + column;
      each<2 * Strips>([&](int i) {
        const Corner& c = corners[i];
        const bool inside = n.g.height.holds(c.y + down) && n.g.width.holds(c.x + across);
        sources[d][i] = exists && inside ? c.offset + offset : -1;
      });
    });
  };
  locate();
  await_inputs();

  Packed<T, 2> bias{};
  Packed<T, 2> residuals[2] = {};
  if (a.bias != nullptr && writes(0)) bias = load<2>(a.bias, own_pair);
  each<2>([&](int half) {
    if (a.residual != nullptr && writes(half))
      residuals[half] = load<2>(a.residual, own_index(half));
  });

  float sums[fragments][4] = {};
#pragma unroll 1
  while (first < end) {
    Chunk left[Depth][2 * Strips] = {};
    Chunk right[Depth][Groups] = {};
    each<Depth>([&](int d) {
      const int chunk = first + 4 * d + lane % 4;
      each<Groups>([&](int i) {
        if (chunk < end) right[d][i] = a.weight[filters[i] + chunk];
      });
      each<2 * Strips>([&](int i) {
        if (sources[d][i] >= 0) left[d][i] = a.x[sources[d][i]];
      });
    });
    first += 4 * Depth;
    if (first < end) locate();
    each<Depth * fragments>([&](int i) {
      const int fragment = i % fragments;
      const Chunk& upper = left[i / fragments][fragment / Groups * 2];
      const Chunk& lower = left[i / fragments][fragment / Groups * 2 + 1];
      const Chunk& b = right[i / fragments][fragment % Groups];
      multiply_add<T>(sums[fragment], {upper.x, lower.x, upper.y, lower.y}, b.x, b.y);
      multiply_add<T>(sums[fragment], {upper.z, lower.z, upper.w, lower.w}, b.z, b.w);
    });
  }

  each<fragments>([&](int i) {
    partial_sums[(warp * fragments + i) * warp_threads + lane] = {sums[i][0], sums[i][1],
                                                                  sums[i][2], sums[i][3]};
  });
  __syncthreads();
  if (warp >= fragments) return;
  Floats<2> totals[2] = {bias.floats(), bias.floats()};
#pragma unroll 4
  for (int i = threadIdx.x; i < blockDim.x * fragments; i += fragments * warp_threads) {
    const float4 part = partial_sums[i];
    totals[0][0] += part.x;
    totals[0][1] += part.y;
    totals[1][0] += part.z;
    totals[1][1] += part.w;
  }
  each<2>([&](int half) {
    each<2>([&](int i) {
      const float sum = totals[half][i] + residuals[half].floats()[i];
      totals[half][i] = other.activation.is_none() ? clamp(sum) : other(sum);
    });
    if (writes(half)) store(a.y, own_index(half), totals[half]);
  });
}

/// Makes the candidates for one problem.
struct Offers {
  Sizes sizes;
  DType dtype;
  Activation activation;
  Gpu gpu;
  std::vector<Candidate> all;

  /// Two blocks of eight warps fit on a multiprocessor, so the next layer's can start early.
  template <int Strips, int Groups, int Depth>
  void add() {
    Sizes n = sizes;
    n.tiles_across = ceil_div(n.filters, 8 * Groups);
    const int64_t tiles = int64_t{ceil_div(n.rows, 16 * Strips)} * n.tiles_across.value();
    const bool is_smallest = Strips * Groups == 1;
    if (tiles > 4 * gpu.multiprocessors || (!is_smallest && 3 * tiles < gpu.multiprocessors))
      return;
    const int steps = ceil_div(n.chunks, 4);
    for (const int most : {most_warps / 2, most_warps}) {
      const int warps = std::clamp(ceil_div(steps, Depth), Strips * Groups, most);
      const Grid grid{static_cast<unsigned>(tiles), static_cast<unsigned>(warps * warp_threads),
                      warps * Strips * Groups * warp_threads * sizeof(float4)};
      if (grid.shared_bytes > 48 << 10 || warps <= most - most_warps / 2) continue;
      n.warp_steps = ceil_div(steps, warps);
      const Kernel kernel = with_16_bits(dtype, [&]<class T>() {
        return Kernel{[=, act = activation](const Launch& launch) {
          const Arguments<T> a{launch.input<Chunk>(Weighted::x),
                               launch.input<Chunk>(Weighted::weight),
                               launch.input<T>(Weighted::bias), launch.input<T>(Weighted::residual),
                               launch.output<T>()};
          enqueue(launch, grid, multiply_few_rows<T, Strips, Groups, Depth>, n, Clamp(act),
                  AnyActivation(act.is_clamp() ? Activation{} : act), a);
        }};
      });
      all.push_back(ready("few rows " + std::to_string(16 * Strips) + "x" +
                              std::to_string(8 * Groups) + " by " + std::to_string(warps),
                          kernel));
    }
  }
};

}  // namespace

std::vector<Candidate> few_rows_candidates(const Problem& problem, const Gpu& gpu) {
  if (!problem.is(conv_op) && !problem.is(linear_op)) return {};
  const auto [window, groups] = problem.attrs.get_or_default<ConvSettings>();
  const TensorType& y = problem.output();
  const TensorType& weight = problem.input(Weighted::weight);
  const auto is_modest = [](const WindowAxis& a) { return a.before + a.after + a.span() < 256; };
  if (gpu.capability < 80 || size_of(y.dtype) != 2 || groups != 1 || window.rank > 2 ||
      weight.shape[1] % 8 != 0 || y.shape[1] % 2 != 0 || problem.output(Conv::sums).present() ||
      std::max({problem.input().size(), weight.size(), y.size()}) > 1 << 24 ||
      !std::ranges::all_of(window.axes(), is_modest)) {
    return {};
  }
  Offers offers{{window, y.extents().rows(), weight.shape[1], y.shape[1]},
                y.dtype,
                Activation::of(problem.attrs),
                gpu};
  offers.add<1, 1, 6>();
  offers.add<1, 2, 5>();
  offers.add<1, 4, 3>();
  offers.add<2, 2, 3>();
  offers.add<2, 4, 2>();
  return offers.all;
}

}  // namespace convolt::cuda
