#include "ops/tensor/pixel_shuffle.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

template <class T>
__global__ void rearrange(PixelShuffle shuffle, Divisor example_size, const T* from, T* to) {
  await_inputs();
  int64_t n = thread_index();
  const int index = example_size.peel(n);
  if (n < shuffle.large.batch) shuffle.copy(n, index, from, to);
}

Kernel pixel_shuffle_kernel(const Problem& problem, const Gpu&) {
  const PixelShuffle shuffle = PixelShuffle::of(problem);
  const Divisor example_size(shuffle.example_size());
  return with_packs(problem.input().dtype, 1, [&]<class T, int>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(shuffle.large.size()), rearrange<T>, shuffle, example_size,
              launch.input<T>(), launch.output<T>());
    }};
  });
}

const KernelDefs kernels{{&pixel_shuffle_op, own<pixel_shuffle_kernel>},
                         {&pixel_shuffle_grad_op, own<pixel_shuffle_kernel>}};

}  // namespace
}  // namespace convolt::cuda
