#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/tensor/scale.hpp"

namespace convolt::cuda {
namespace {

template <class T, int N>
__global__ void scale(int64_t count, Real<T> factor, const T* x, T* y) {
  await_inputs();
  if (thread_index() >= count) return;
  Reals<T, N> values = load<N>(x, thread_index()).floats();
  each<N>([&](int i) { values[i] *= factor; });
  store(y, thread_index(), values);
}

Kernel scale_kernel(const Problem& problem, const Gpu&) {
  const int64_t size = problem.input().size();
  return with_packs(problem.input().dtype, size, [&]<class T, int N>() {
    const auto factor = static_cast<Real<T>>(problem.attrs.get<ScaleSettings>().factor);
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(size / N), scale<T, N>, size / N, factor, launch.input<T>(),
              launch.output<T>());
    }};
  });
}

const KernelDefs kernels{{&scale_op, own<scale_kernel>}};

}  // namespace
}  // namespace convolt::cuda
