// A 1 × 1 convolution of an image's few channels, and its weight's gradient. They only stream the
// wide tensor: a thread keeps the weights of one pack of filters in registers, or their sums.

#include "backends/cuda/kernels/column_sums.cuh"
#include "backends/cuda/kernels/pointwise/pointwise.hpp"
#include "backends/cuda/kernels/pointwise/tile.cuh"
#include "ops/nn/conv.hpp"

namespace convolt::cuda {
namespace {

constexpr int most_channels = 4;
constexpr int N = 8;

template <class T>
struct Image {
  const T* x;
  int channels;
  Divisor packs;  ///< Of the wide tensor.

  /// The pixel that belongs to a pack of the wide tensor, with zeros for the channels that it
  /// lacks.
  __device__ Pack<T, most_channels> pixel_of(int64_t index) const {
    const T* start = x + packs.quotient(index) * channels;
    Pack<T, most_channels> pixel;
    each<most_channels>([&](int c) { pixel[c] = c < channels ? start[c] : T{}; });
    return pixel;
  }
};

template <class T>
__global__ void __launch_bounds__(block_threads)
    widen_pixels(Columns columns, Image<T> image, Clamp clamp, const T* weight, const T* bias,
                 T* y) {
  await_inputs();
  Floats<N> filters[most_channels];
  each<most_channels * N>([&](int i) {
    const int c = i / N;
    filters[c][i % N] =
        c < image.channels ? weight[(columns.column() * N + i % N) * image.channels + c] : T{};
  });
  const Floats<N> offsets =
      bias == nullptr ? Floats<N>{} : load<N>(bias, columns.column()).floats();
  columns.walk<4>([&](int64_t index) { return image.pixel_of(index); },
                  [&](int64_t index, const Pack<T, most_channels>& pixel) {
                    Floats<N> sums = offsets;
                    each<most_channels * N>([&](int i) {
                      sums[i % N] += filters[i / N][i % N] * static_cast<float>(pixel[i / N]);
                    });
                    const Packed<T, N> result = rounded<T>(sums);
                    store(y, index, clamp.low == 0 ? clamped(clamp, result) : result);
                  });
}

template <class T>
__global__ void __launch_bounds__(block_threads)
    correlate_pixels(Columns columns, Image<T> image, const T* dy, float* partials) {
  await_inputs();
  Floats<N> sums[most_channels] = {};
  struct Fetched {
    Packed<T, N> dy;
    Pack<T, most_channels> pixel;
  };
  columns.walk<4>(
      [&](int64_t index) {
        return Fetched{load<N>(dy, index), image.pixel_of(index)};
      },
      [&](int64_t, const Fetched& fetched) {
        const Floats<N> slopes = fetched.dy.floats();
        each<most_channels * N>([&](int i) {
          sums[i / N][i % N] += slopes[i % N] * static_cast<float>(fetched.pixel[i / N]);
        });
      });
  sum_over_lanes(sums);
  if (!columns.leads_block()) return;
  float* own = partials + (blockIdx.y * columns.packs() + columns.column()) * N * image.channels;
  each<most_channels * N>([&](int i) {
    if (i / N < image.channels) own[i % N * image.channels + i / N] = sums[i / N][i % N];
  });
}

}  // namespace

std::vector<Candidate> few_channels_candidates(const Problem& problem, const Gpu& gpu) {
  const Convolution conv = Convolution::of(problem);
  const Activation activation = Activation::of(problem.attrs);
  const Extents e = conv.y.extents();
  const auto channels = static_cast<int>(conv.x.shape[1]);
  if (problem.is(conv_data_grad_op) || !conv.is_matrix_product() || channels > most_channels ||
      size_of(conv.x.dtype) != 2 || e.channels % N != 0 || !activation.is_clamp() ||
      problem.input(Weighted::residual).present() || problem.output(Conv::sums).present()) {
    return {};
  }
  const Divisor packs(e.channels / N);
  return only(
      "few channels", with_16_bits(conv.x.dtype, [&]<class T>() {
        if (problem.is(conv_op)) {
          const Columns columns =
              Columns::to_stream(e.rows(), packs.value(), resident_blocks(gpu, widen_pixels<T>));
          return Kernel{[=](const Launch& launch) {
            enqueue(launch, columns.grid(), widen_pixels<T>, columns,
                    Image<T>{launch.input<T>(), channels, packs}, Clamp(activation),
                    launch.input<T>(Weighted::weight), launch.input<T>(Weighted::bias),
                    launch.output<T>());
          }};
        }
        const Columns columns =
            Columns::to_sum(e.rows(), packs.value(), resident_blocks(gpu, correlate_pixels<T>));
        const int64_t size = conv.weight.size();
        return Kernel{
            [=](const Launch& launch) {
              const Sums<T, 1> sums{{launch.output<T>()}, static_cast<float*>(launch.scratch)};
              enqueue(launch, columns.grid(), correlate_pixels<T>, columns,
                      Image<T>{launch.input<T>(1), channels, packs}, launch.input<T>(0),
                      sums.partials);
              add_partial_sums(launch, sums, columns.row_blocks(), size);
            },
            sizeof(float) * columns.row_blocks() * size};
      }));
}

}  // namespace convolt::cuda
