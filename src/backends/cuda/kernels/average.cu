#include "ops/optim/average.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

__global__ void move_average(int64_t count, AverageSettings settings, const StepState* state,
                             const float* weights, float* average) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  const float rate = settings.rate(*state);
  const Floats<4> now = load<4>(weights, index).floats();
  Floats<4> mean = load<4>(average, index).floats();
  each<4>([&](int i) { mean[i] += rate * (now[i] - mean[i]); });
  store(average, index, mean);
}

template <class T>
__global__ void swap_average(int64_t count, float* weights, float* average, T* copy) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  const Floats<4> first = load<4>(weights, index).floats();
  const Floats<4> second = load<4>(average, index).floats();
  store(weights, index, second);
  store(average, index, first);
  if (copy != nullptr) store(copy, index, second);
}

Kernel average_kernel(const Problem& problem, const Gpu&) {
  const int64_t count = problem.input().size() / 4;
  return {[count, settings = problem.attrs.get<AverageSettings>()](const Launch& launch) {
    enqueue(launch, Grid::over(count), move_average, count, settings, launch.input<StepState>(2),
            launch.input<float>(1), launch.output<float>());
  }};
}

Kernel swap_average_kernel(const Problem& problem, const Gpu&) {
  const int64_t count = problem.input().size() / 4;
  const TensorType& copy = problem.output(2);
  return with_type(copy.present() ? copy.dtype : DType::f32, [&]<class T>() {
    return Kernel{[count](const Launch& launch) {
      enqueue(launch, Grid::over(count), swap_average<T>, count, launch.output<float>(0),
              launch.output<float>(1), launch.output<T>(2));
    }};
  });
}

const KernelDefs kernels{{&average_op, own<average_kernel>},
                         {&swap_average_op, own<swap_average_kernel>}};

}  // namespace
}  // namespace convolt::cuda
