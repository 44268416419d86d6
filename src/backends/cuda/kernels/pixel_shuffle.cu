#include "ops/tensor/pixel_shuffle.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

/// A thread takes N channels of the large image in a square of `Scale` × `Scale` pixels, which are
/// neighbours in the small one.
template <class Unit, int N, int Scale>
__global__ void rearrange(Divisor packs, Divisor width, int64_t count, bool backward,
                          const Unit* from, Unit* to) {
  constexpr int area = Scale * Scale;
  await_inputs();
  if (thread_index() >= count) return;
  int64_t row = thread_index();
  const int column = packs.peel(row);
  const int x = width.peel(row);
  const auto in_large = [&](int i) {
    return (((row * Scale + i / Scale) * width.value() + x) * Scale + i % Scale) * packs.value() +
           column;
  };
  const auto in_small = [&](int i) { return thread_index() * area + i; };
  Pack<Unit, N> read[area];
  each<area>(
      [&](int i) { read[i] = load<N>(from, backward ? in_large(i) : in_small(i)).unpacked(); });
  each<area>([&](int i) {
    Pack<Unit, N> written;
    each<N>([&](int c) {
      written[c] = backward ? read[(i * N + c) % area][(i * N + c) / area]
                            : read[(c * area + i) / N][(c * area + i) % N];
    });
    store(to, backward ? in_small(i) : in_large(i), packed(written));
  });
}

Kernel pixel_shuffle_kernel(const Problem& problem, const Gpu& gpu) {
  const PixelShuffle shuffle = PixelShuffle::of(problem);
  const DType dtype = problem.input().dtype;
  const int64_t channels = shuffle.large.channels;
  const int64_t scale = shuffle.scale;
  const int64_t width = shuffle.width / scale;
  if (scale != 2 && scale != 3) {
    // The axes are the small image's rows and columns, the channels, and the place in the square.
    const Shape shape{shuffle.small.rows() / width, width, channels, scale, scale};
    const Ints small = strides_of({dtype, shape, Layout::channels_first});
    const Ints large{small[0], scale * channels, 1, width * scale * channels, channels};
    return shuffle.backward ? strided_copy_kernel(dtype, shape, large, small, gpu)
                            : strided_copy_kernel(dtype, shape, small, large, gpu);
  }
  return with_packs(dtype, channels, [&]<class T, int N>() {
    using Unit = Word<sizeof(T)>;
    const int64_t count = shuffle.small.rows() * channels / N;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), scale == 2 ? rearrange<Unit, N, 2> : rearrange<Unit, N, 3>,
              Divisor(channels / N), Divisor(width), count, shuffle.backward, launch.input<Unit>(),
              launch.output<Unit>());
    }};
  });
}

const KernelDefs kernels{{&pixel_shuffle_op, own<pixel_shuffle_kernel>},
                         {&pixel_shuffle_grad_op, own<pixel_shuffle_kernel>}};

}  // namespace
}  // namespace convolt::cuda
