#include "ops/nn/upsample.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/pack.cuh"
#include "backends/cuda/kernels/window.cuh"

namespace convolt::cuda {
namespace {

template <class T, int N>
__global__ void resample(Places places, Resampling depth, Resampling height, Resampling width,
                         int64_t count, const T* from, T* to) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  const Place p = places.at(index);
  const int64_t first = p.n * depth.read() * height.read() * width.read();
  Reals<T, N> sum{};
  gather<Real<T>>(depth, height, width, p.z, p.y, p.x, [&](int64_t position, Real<T> weight) {
    const Reals<T, N> values =
        load<N>(from, (first + position) * places.columns.value() + p.column).floats();
    each<N>([&](int i) { sum[i] += weight * values[i]; });
  });
  store(to, index, sum);
}

Kernel upsample_kernel(const Problem& problem, const Gpu&) {
  const std::vector<Resampling> axes = Resampling::of(problem);
  const TensorType& type = problem.output();
  const Window sizes{3, {axes[0].written()}, {axes[1].written()}, {axes[2].written()}};
  return with_packs(type.dtype, type.shape[1], [&]<class T, int N>() {
    const Places places(sizes, &WindowAxis::in, type.shape[1] / N);
    const int64_t count = type.size() / N;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), resample<T, N>, places, axes[0], axes[1], axes[2], count,
              launch.input<T>(), launch.output<T>());
    }};
  });
}

const KernelDefs kernels{{&upsample_op, own<upsample_kernel>},
                         {&upsample_grad_op, own<upsample_kernel>}};

}  // namespace
}  // namespace convolt::cuda
