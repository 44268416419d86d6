// Two passes over x, as batch norm's gradient always takes. Each multiplies the narrow dy by the
// weight for the gradient that it would otherwise read. The first also sums the weight's gradient.

#include "ops/nn/norm_conv_grad.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/activations.cuh"
#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"

namespace convolt::cuda {
namespace {

constexpr int most_warps = 6;
constexpr int strips = 2;  ///< Of 16 rows, in one step.
constexpr int step_rows = 16 * strips;
constexpr int stages = 4;

template <class T>
struct Arguments {
  int64_t rows;
  int channels, filters;
  const T *dy, *weight, *x;
  const float *norm_weight, *norm_bias, *moments;
  Sums<float, 2> norm_sums;  ///< The gradients of the norm's bias and of its weight.
  Sums<T, 1> weight_sums;
  T* dx;
};

/// In chunks. The odd length spreads the rows of dy over the banks.
__host__ __device__ constexpr int dy_pitch(int depth) { return 2 * depth + 1; }

/// A step's rows of dy, and then each thread's own chunks of x.
__host__ __device__ constexpr int stage_size(int depth, int threads) {
  return step_rows * dy_pitch(depth) + 2 * strips * threads;
}

/// A warp keeps to 32 channels, and a thread to eight of them, so that their weights and moments
/// stay in its registers. The filters are at most 16 × `Depth`. The grid is channels × splits, and
/// the splits take the steps in turn.
template <class T, int Depth>
class Walker {
 public:
  /// Sixteen rows. A thread has eight channels of two of them: row lane / 4, and eight below.
  struct Strip {
    int64_t index[2];      ///< Of its packs in x, or -1 beyond x.
    Floats<8> centred[2];  ///< x - mean
    Floats<8> before[2];   ///< What the activation read,
    Floats<8> g[2];        ///< and its gradient.
    SharedAddress dy;
  };

  const int lane = threadIdx.x % warp_threads;
  const int pack = thread_index() / warp_threads * 4 + lane % 4;
  const bool has_channels;
  Floats<8> scale;

  __device__ explicit Walker(const Arguments<T>& a)
      : has_channels(pack < a.channels / 8),
        scale(own(a, a.norm_weight)),
        a_(a),
        mean_(own(a, a.moments)),
        bias_(own(a, a.norm_bias)) {
    const Floats<8> inverse_std = own(a, a.moments + a.channels);
    each<8>([&](int i) { scale[i] *= inverse_std[i]; });
    each<4 * 2 * Depth>([&](int i) {
      const int c = pack / 4 * 32 + channel_of(i % 4 * 8 + lane / 4);
      const int k = i / 4 * 8 + lane % 4 * 2;
      const bool exists = c < a.channels && k < a.filters;
      weight_[i / 4][i % 4] =
          exists ? rounded_pair<T>(a.weight[k * a.channels + c], a.weight[(k + 1) * a.channels + c])
                 : 0;
    });
  }

  /// This thread's part of an array with a value for each channel.
  __device__ Floats<8> own(const Arguments<T>& a, const float* values) const {
    return load<8>(values, min(pack, a.channels / 8 - 1)).floats();
  }

  /// Calls `use(strip)` for the block's strips. Rows beyond the last have a g of 0.
  template <class Use>
  __device__ void walk(const Clamp& clamp, bool backwards, const Use& use) const {
    extern __shared__ Chunk shared[];
    const int size = stage_size(Depth, blockDim.x);
    Chunk* const own_x = shared + step_rows * dy_pitch(Depth) + threadIdx.x;
    const int packs = a_.channels / 8, dy_packs = a_.filters / 8;
    const int steps = ceil_div(ceil_div(a_.rows, step_rows) - blockIdx.y, gridDim.y);
    const auto first_row = [&](int step) {
      return (int64_t{backwards ? steps - 1 - step : step} * gridDim.y + blockIdx.y) * step_rows;
    };
    const auto index_of = [&](int step, int line) {
      const int64_t row = first_row(step) + 8 * line + lane / 4;
      return has_channels && row < a_.rows ? row * packs + pack : -1;
    };
    const auto fetch = [&](int step, int stage) {
      each<2 * strips>([&](int line) {
        const int64_t index = index_of(step, line);
        start_copy(own_x + stage * size + line * blockDim.x,
                   reinterpret_cast<const Chunk*>(a_.x) + index, index >= 0);
      });
      const Chunk* dy = reinterpret_cast<const Chunk*>(a_.dy) + first_row(step) * dy_packs;
      const int rows = static_cast<int>(min(a_.rows - first_row(step), int64_t{step_rows}));
#pragma unroll 1
      for (unsigned i = threadIdx.x; i < step_rows * 2 * Depth; i += blockDim.x) {
        const int row = i / (2 * Depth), chunk = i % (2 * Depth);
        start_copy(shared + stage * size + row * dy_pitch(Depth) + chunk,
                   dy + (row * dy_packs + chunk), row < rows && chunk < dy_packs);
      }
    };
    int step = 0;
    const auto take_step = [&](int stage, const auto& fetch_next) {
      fetch_next();
      each<strips>([&](int s) {
        Strip strip;
        strip.dy = SharedAddress::of(shared) + stage * size + 16 * s * dy_pitch(Depth);
        float sums[4][4] = {};
        each<Depth>([&](int k) {
          const uint4 dy =
              load_fragments(strip.dy + lane % 16 * dy_pitch(Depth) + 2 * k + lane / 16);
          each<4>([&](int j) {
            multiply_add<T>(sums[j], dy, weight_[2 * k][j], weight_[2 * k + 1][j]);
          });
        });
        each<2>([&](int half) {
          const int line = 2 * s + half;
          const auto* x = reinterpret_cast<const T*>(own_x + stage * size + line * blockDim.x);
          strip.index[half] = index_of(step, line);
          strip.centred[half] = load<8>(x, 0).floats();
          each<8>([&](int i) {
            // To the bit as the forward pass had it.
            strip.centred[half][i] -= mean_[i];
            strip.before[half][i] = fma(strip.centred[half][i], scale[i], bias_[i]);
            strip.g[half][i] =
                clamp.gradient_from_input(sums[i / 2][2 * half + i % 2], strip.before[half][i]);
          });
        });
        use(strip);
      });
      ++step;
    };
    pipeline<stages>(
        steps, fetch, [] {}, [](int, int) {}, take_step);
  }

 private:
  const Arguments<T>& a_;
  Floats<8> mean_, bias_;
  uint32_t weight_[2 * Depth][4];  ///< Fragments: by eight filters, and by eight columns.
};

template <class T, int Depth>
__global__ void __launch_bounds__(most_warps* warp_threads, Depth <= 4 ? 2 : 1)
    sum_gradients(Clamp clamp, const __grid_constant__ Arguments<T> a) {
  await_inputs();
  const Walker<T, Depth> walker(a);
  const int lane = walker.lane;
  const bool has_dweight = a.weight_sums.totals[0] != nullptr;
  Floats<8> sums[2] = {};
  float dweight[Depth][4][4] = {};
  walker.walk(clamp, false, [&](const auto& strip) {
    each<2 * 8>([&](int i) {
      sums[0][i % 8] += strip.g[i / 8][i % 8];
      sums[1][i % 8] += strip.g[i / 8][i % 8] * strip.centred[i / 8][i % 8];
    });
    if (!has_dweight) return;
    Pack<uint32_t, 4> activated[2];
    each<2>([&](int half) {
      const Chunk bits = clamped(clamp, rounded<T>(strip.before[half])).words[0];
      activated[half] = {transposed(bits.x), transposed(bits.y), transposed(bits.z),
                         transposed(bits.w)};
    });
    each<Depth>([&](int k) {
      const int row = lane / 16 * 8 + lane % 8;
      const uint4 dy =
          load_fragments<true>(strip.dy + row * dy_pitch(Depth) + 2 * k + lane / 8 % 2);
      each<4>([&](int j) { multiply_add<T>(dweight[k][j], dy, activated[0][j], activated[1][j]); });
    });
  });

  const Floats<8> inverse_std = walker.own(a, a.moments + a.channels);
  each<8>([&](int i) { sums[1][i] *= inverse_std[i]; });
  each<2 * 8>([&](int i) {
    float& sum = sums[i / 8][i % 8];
    for (int step = 4; step < warp_threads; step *= 2)
      sum += __shfl_xor_sync(whole_warp, sum, step);
  });
  if (!walker.has_channels) return;
  const int64_t split = blockIdx.y;
  each<2>([&](int i) {
    if (lane < 4) store(a.norm_sums.partials + (2 * split + i) * a.channels, walker.pack, sums[i]);
  });
  each<2 * Depth>([&](int line) {
    const int k = 8 * line + lane / 4;
    if (!has_dweight || k >= a.filters) return;
    Floats<8> values;
    each<8>([&](int i) { values[i] = dweight[line / 2][i / 2][line % 2 * 2 + i % 2]; });
    store(a.weight_sums.partials + (split * a.filters + k) * a.channels, walker.pack, values);
  });
}

/// It starts where the first pass ended, which is what the L2 cache still holds.
template <class T, int Depth>
__global__ void __launch_bounds__(most_warps* warp_threads, 2)
    spread_gradients(Clamp clamp, const __grid_constant__ Arguments<T> a) {
  await_inputs();
  const Walker<T, Depth> walker(a);
  // dx = scale × g + slope × (x - mean) + offset
  Floats<8> offset = walker.own(a, a.norm_sums.totals[0]);
  Floats<8> slope = walker.own(a, a.norm_sums.totals[1]);
  const Floats<8> inverse_std = walker.own(a, a.moments + a.channels);
  each<8>([&](int i) {
    const float share = -walker.scale[i] / static_cast<float>(a.rows);
    offset[i] *= share;
    slope[i] *= share * inverse_std[i];
  });
  walker.walk(clamp, true, [&](const auto& strip) {
    each<2>([&](int half) {
      Floats<8> dx;
      each<8>([&](int i) {
        dx[i] = fma(walker.scale[i], strip.g[half][i],
                    fma(slope[i], strip.centred[half][i], offset[i]));
      });
      if (strip.index[half] >= 0) store(a.dx, strip.index[half], dx);
    });
  });
}

template <class T, int Depth>
std::optional<Kernel> build(const Problem& problem, const Gpu& gpu, int warps) {
  using Slot = NormConvGrad;
  const Extents e = problem.input(Slot::x).extents();
  const int64_t filters = problem.input(Slot::dy).shape[1];
  const unsigned threads = warps * warp_threads;
  const std::size_t shared_bytes = stages * stage_size(Depth, threads) * sizeof(Chunk);
  const auto first = sum_gradients<T, Depth>, second = spread_gradients<T, Depth>;
  if (!allow_shared_bytes(gpu, first, shared_bytes)) return {};
  allow_shared_bytes(gpu, second, shared_bytes);
  const auto grid_for = [&](auto kernel) {
    const int64_t across = ceil_div(e.channels, 32 * warps);
    const int64_t splits =
        std::clamp<int64_t>(resident_blocks(gpu, kernel, threads, shared_bytes) / across, 1,
                            ceil_div(e.rows(), step_rows));
    return Grid{dim3(across, splits), threads, shared_bytes};
  };
  const Grid to_sum = grid_for(first), to_spread = grid_for(second);
  const int splits = to_sum.blocks.y;
  const Clamp clamp(Activation::of(problem.attrs));
  return Kernel{[=](const Launch& launch) {
                  auto* partials = static_cast<float*>(launch.scratch);
                  const Arguments<T> a{.rows = e.rows(),
                                       .channels = static_cast<int>(e.channels),
                                       .filters = static_cast<int>(filters),
                                       .dy = launch.input<T>(Slot::dy),
                                       .weight = launch.input<T>(Slot::weight),
                                       .x = launch.input<T>(Slot::x),
                                       .norm_weight = launch.input<float>(Slot::norm_weight),
                                       .norm_bias = launch.input<float>(Slot::norm_bias),
                                       .moments = launch.input<float>(Slot::moments),
                                       .norm_sums = {{launch.output<float>(Slot::dnorm_bias),
                                                      launch.output<float>(Slot::dnorm_weight)},
                                                     partials},
                                       .weight_sums = {{launch.output<T>(Slot::dweight)},
                                                       partials + splits * 2 * e.channels},
                                       .dx = launch.output<T>(Slot::dx)};
                  enqueue(launch, to_sum, first, clamp, a);
                  add_partial_sums(launch, a.norm_sums, splits, e.channels);
                  if (a.weight_sums.totals[0] != nullptr)
                    add_partial_sums(launch, a.weight_sums, splits, filters * e.channels);
                  if (a.dx != nullptr) enqueue(launch, to_spread, second, clamp, a);
                },
                splits * (2 + filters) * e.channels * sizeof(float)};
}

std::vector<Candidate> norm_conv_grad_candidates(const Problem& problem, const Gpu& gpu) {
  static_assert(NormConvGrad::most_filters == 6 * 16);
  const int64_t filters = problem.input(NormConvGrad::dy).shape[1];
  if (filters > NormConvGrad::most_filters) return {};
  const int64_t groups = ceil_div(problem.input(NormConvGrad::x).shape[1], 32);
  std::vector<Candidate> candidates;
  for (int warps = most_warps; warps > 0; --warps) {
    // No more than a fifth of the warps may be idle, and they share dy if they can.
    if (5 * groups < 4 * round_up(groups, warps) || warps > groups || (warps == 1 && groups > 1))
      continue;
    const auto make = [=]<class T>() {
      return (filters <= 16   ? build<T, 1>
              : filters <= 32 ? build<T, 2>
              : filters <= 64 ? build<T, 4>
                              : build<T, 6>)(problem, gpu, warps);
    };
    candidates.push_back({std::to_string(warps) + " warps",
                          [=] { return with_16_bits(problem.input().dtype, make); }});
  }
  return candidates;
}

const KernelDefs kernels{{&norm_conv_grad_op, several<norm_conv_grad_candidates>}};

}  // namespace
}  // namespace convolt::cuda
