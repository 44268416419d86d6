// dweight (filters × window) = dy' (filters × pixels) · windows (pixels × window). A block goes
// through tiles with its share of that sum in registers all along. Its warps divide the window's
// chunks among them, and where those are few, the tile's pixels as well.

#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/narrow/narrow.hpp"
#include "backends/cuda/kernels/narrow/patch.cuh"

namespace convolt::cuda {
namespace {

constexpr int step_pixels = 16;

struct Settings {
  Patch patch;
  Divisor tile_width;
  int filters;
  int chunk_warps;
  int pixel_warps;
};

/// Where everything lies in shared memory, in chunks.
struct Shared {
  int pixels, dy_pitch, patch, starts, end;

  CONVOLT_HOST_DEVICE Shared(const Patch& p, int blocks)
      : pixels(round_up(p.tile_height * p.tile_width, step_pixels)),
        dy_pitch(2 * blocks + 1),
        patch(pixels * dy_pitch),
        starts(patch + p.chunks()),
        end(starts + pixels / 4) {}
};

/// Pixels beyond the tile or the image get zeros.
template <int Blocks>
__device__ void fill_dy(const Settings& s, Chunk* target, const Chunk* dy, const PatchTile& tile,
                        int pixels) {
  const Patch& patch = s.patch;
  const int row_chunks = s.filters / 8;
  const Chunk* image = dy + tile.n * patch.out_height() * patch.out_width() * row_chunks;
  const int part = threadIdx.x % (2 * Blocks);
  const int chunk = blockIdx.y * 2 * Blocks + part;
  for (int pixel = threadIdx.x / (2 * Blocks); pixel < round_up(pixels, step_pixels);
       pixel += blockDim.x / (2 * Blocks)) {
    int y = pixel;
    const int x = tile.left + s.tile_width.peel(y);
    const bool exists = pixel < pixels && x < patch.out_width() && chunk < row_chunks;
    const int offset = ((tile.top + y) * patch.out_width() + x) * row_chunks + chunk;
    start_copy(target + pixel * (2 * Blocks + 1) + part, image + (exists ? offset : 0), exists);
  }
}

/// A warp sums `Blocks` × 16 filters by `Chunks` × 8 values of the window.
template <class T, int Blocks, int Chunks, int Warps>
__global__ void __launch_bounds__(Warps* warp_threads, Warps > 4 || Blocks * Chunks > 28 ? 2 : 3)
    correlate(Settings s, const T* dy, const T* x, float* partials) {
  extern __shared__ Chunk shared[];
  constexpr int pairs = ceil_div(Chunks, 2);
  const Patch& patch = s.patch;
  const Shared at(patch, Blocks);
  const int lane = threadIdx.x % warp_threads;
  // Read through a shuffle, the compiler knows that a warp's lanes loop together.
  const int warp = __shfl_sync(whole_warp, threadIdx.x / warp_threads, 0);
  const int chunk_warp = warp % s.chunk_warps;
  const int pixel_warp = warp / s.chunk_warps;
  auto* starts = reinterpret_cast<int*>(shared + at.starts);
  for (int pixel = threadIdx.x; pixel < at.pixels; pixel += blockDim.x) {
    int y = min(pixel, patch.tile_height * patch.tile_width - 1);
    const int column = s.tile_width.peel(y);
    starts[pixel] = patch.window_start(y, column);
  }
  int offsets[pairs];
  each<pairs>([&](int pair) {
    const int chunk = chunk_warp * Chunks + 2 * pair + lane / 16;
    offsets[pair] = at.patch + patch.chunk_offset(min(chunk, patch.window_chunks() - 1));
  });
  await_inputs();

  float c[Blocks][Chunks][4] = {};
  const SharedAddress origin = SharedAddress::of(shared);
  const SharedAddress dy_rows = origin + (lane % 8 + lane / 16 * 8) * at.dy_pitch + lane / 8 % 2;
  for (int64_t index = blockIdx.x; index < patch.tiles; index += gridDim.x) {
    const PatchTile tile = patch.tile(index);
    const int pixels = min(patch.tile_height, patch.out_height() - tile.top) * patch.tile_width;
    __syncthreads();
    fill_dy<Blocks>(s, shared, reinterpret_cast<const Chunk*>(dy), tile, pixels);
    patch.fill(shared + at.patch, x, tile);
    finish_copies();
    for (int first = pixel_warp * step_pixels; first < pixels;
         first += s.pixel_warps * step_pixels) {
      const SharedAddress window = origin + starts[first + lane % 16];
      uint4 a[Blocks];
      each<Blocks>([&](int block) {
        a[block] = load_fragments<true>(dy_rows + (first * at.dy_pitch + 2 * block));
      });
      each<pairs>([&](int pair) {
        const uint4 b = load_fragments<true>(window + offsets[pair]);
        each<Blocks>([&](int block) {
          multiply_add<T>(c[block][2 * pair], a[block], b.x, b.y);
          if (2 * pair + 1 < Chunks) multiply_add<T>(c[block][2 * pair + 1], a[block], b.z, b.w);
        });
      });
    }
  }

  // The warps that shared the pixels hand their sums to the first, one after the other.
  auto* mailbox =
      reinterpret_cast<float4*>(shared) + chunk_warp * Blocks * Chunks * warp_threads + lane;
  for (int sender = 1; sender < s.pixel_warps; ++sender) {
    __syncthreads();
    each<Blocks * Chunks>([&](int i) {
      const float(&v)[4] = c[i / Chunks][i % Chunks];
      if (pixel_warp == sender) mailbox[i * warp_threads] = {v[0], v[1], v[2], v[3]};
    });
    __syncthreads();
    each<Blocks * Chunks>([&](int i) {
      if (pixel_warp != 0) return;
      float(&v)[4] = c[i / Chunks][i % Chunks];
      const float4 sent = mailbox[i * warp_threads];
      v[0] += sent.x, v[1] += sent.y, v[2] += sent.z, v[3] += sent.w;
    });
  }
  if (pixel_warp != 0) return;
  float* own = partials + int64_t{blockIdx.x} * s.filters * patch.window_values();
  each<2 * Chunks>([&](int i) {
    const int index = patch.filter_index(chunk_warp * Chunks + i / 2, lane % 4 * 2 + i % 2);
    each<2 * Blocks>([&](int j) {
      const int filter = blockIdx.y * Blocks * 16 + 8 * j + lane / 4;
      if (index < 0 || filter >= s.filters) return;
      own[filter * patch.window_values() + index] = c[j / 2][i / 2][j % 2 * 2 + i % 2];
    });
  });
}

template <class T, int Blocks, int Chunks, int Warps = 4>
std::optional<Kernel> correlate_kernel(const Patch& patch, int filters, const Gpu& gpu) {
  const auto kernel = correlate<T, Blocks, Chunks, Warps>;
  const int chunk_warps = ceil_div(patch.window_chunks(), Chunks);
  if (chunk_warps > Warps) return {};
  const Settings settings{patch, patch.tile_width, filters, chunk_warps, Warps / chunk_warps};
  const int threads = chunk_warps * settings.pixel_warps * warp_threads;
  const int mailbox = settings.pixel_warps > 1 ? chunk_warps * Blocks * Chunks * warp_threads : 0;
  const std::size_t shared_bytes = std::max(Shared(patch, Blocks).end, mailbox) * sizeof(Chunk);
  const int resident = blocks_with_shared(gpu, kernel, threads, shared_bytes);
  if (resident == 0) return {};
  const int parts = ceil_div(filters, 16 * Blocks);
  const auto blocks =
      static_cast<int>(std::min<int64_t>(patch.tiles, std::max(resident / parts, 1)));
  const Grid grid{dim3(blocks, parts), threads, shared_bytes};
  const int64_t size = filters * patch.window_values();
  return Kernel{[=](const Launch& launch) {
                  const Sums<T, 1> sums{{launch.output<T>()}, static_cast<float*>(launch.scratch)};
                  enqueue(launch, grid, kernel, settings, launch.input<T>(0), launch.input<T>(1),
                          sums.partials);
                  add_partial_sums(launch, sums, blocks, size);
                },
                sizeof(float) * blocks * size};
}

template <class T, int Blocks>
std::optional<Kernel> with_chunks(const Patch& patch, int filters, const Gpu& gpu) {
  const int chunks = patch.window_chunks();
  if (chunks <= 4) return correlate_kernel<T, Blocks, 2>(patch, filters, gpu);
  if (chunks > 4 * 9) return correlate_kernel<T, 2, 9, 8>(patch, filters, gpu);
  if (chunks > 4 * 7) return correlate_kernel<T, Blocks, 9>(patch, filters, gpu);
  return ceil_div(chunks, 7) < ceil_div(chunks, 6)
             ? correlate_kernel<T, Blocks, 7>(patch, filters, gpu)
             : correlate_kernel<T, Blocks, 6>(patch, filters, gpu);
}

template <class T>
std::optional<Kernel> with_blocks(const Patch& patch, int filters, const Gpu& gpu) {
  return round_up(filters, 32) < round_up(filters, 64) ? with_chunks<T, 2>(patch, filters, gpu)
                                                       : with_chunks<T, 4>(patch, filters, gpu);
}

}  // namespace

std::vector<Candidate> narrow_weight_grad_candidates(const Problem& problem, const Gpu& gpu) {
  const Convolution conv = Convolution::of(problem);
  if (!Patch::suits(conv, gpu)) return {};
  const auto filters = static_cast<int>(conv.y.shape[1]);
  return for_each_tiling(conv.window, conv.x, 1, [&](const Patch& patch) {
    return conv.x.dtype == DType::f16 ? with_blocks<__half>(patch, filters, gpu)
                                      : with_blocks<__nv_bfloat16>(patch, filters, gpu);
  });
}

}  // namespace convolt::cuda
