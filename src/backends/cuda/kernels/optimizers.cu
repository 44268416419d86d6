// SGD and AdamW: one pass over a bank's flat buffers, which also unscales the gradients and writes
// the working copy. One thread of each block follows the schedule, as that is in double precision,
// of which most GPUs have little.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/block_sum.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/optim/adamw.hpp"
#include "ops/optim/sgd.hpp"

namespace convolt::cuda {
namespace {

constexpr int width = 4;

template <class T>
__global__ void descend(UpdateRule rule, int64_t count, const StepState* state, const T* gradient,
                        float* weights, float* velocity, T* working_copy) {
  __shared__ float rate;
  await_inputs();
  if (!state->updates_weights()) return;
  const float unscale = state->gradient_factor();
  if (threadIdx.x == 0) rate = static_cast<float>(rule.schedule.rate(*state));
  __syncthreads();
  stride_over(count, [&](int64_t index) {
    const Floats<width> slope = load<width>(gradient, index).floats();
    Floats<width> weight = load<width>(weights, index).floats();
    Floats<width> speed =
        velocity == nullptr ? Floats<width>{} : load<width>(velocity, index).floats();
    each<width>([&](int i) { Sgd::apply(rule, rate, slope[i] * unscale, weight[i], speed[i]); });
    store(weights, index, weight);
    if (velocity != nullptr) store(velocity, index, speed);
    if (working_copy != nullptr) store(working_copy, index, weight);
  });
}

template <class T>
__global__ void adapt(UpdateRule rule, int64_t count, const StepState* state, const T* gradient,
                      float* weights, float* means, float* mean_squares, T* working_copy) {
  __shared__ AdamWStep<float> step;
  await_inputs();
  if (!state->updates_weights()) return;
  if (threadIdx.x == 0) step = AdamWStep<float>::of(rule, *state);
  __syncthreads();
  stride_over(count, [&](int64_t index) {
    const Floats<width> slope = load<width>(gradient, index).floats();
    Floats<width> weight = load<width>(weights, index).floats();
    Floats<width> mean = load<width>(means, index).floats();
    Floats<width> square = load<width>(mean_squares, index).floats();
    each<width>([&](int i) { step.apply(slope[i], weight[i], mean[i], square[i]); });
    store(weights, index, weight);
    store(means, index, mean);
    store(mean_squares, index, square);
    if (working_copy != nullptr) store(working_copy, index, weight);
  });
}

template <class... Parameters>
Grid grid_for(void (*kernel)(Parameters...), int64_t count, const Gpu& gpu) {
  return Grid::over(std::min<int64_t>(count, resident_blocks(gpu, kernel) * block_threads));
}

Kernel sgd_kernel(const Problem& problem, const Gpu& gpu) {
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const int64_t count = problem.input().size() / width;
  return with_type(problem.input(Sgd::gradient).dtype, [&]<class T>() {
    const Grid grid = grid_for(descend<T>, count, gpu);
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, grid, descend<T>, rule, count, launch.input<StepState>(Sgd::state),
              launch.input<T>(Sgd::gradient), launch.output<float>(Sgd::new_weights),
              launch.output<float>(Sgd::new_velocity), launch.output<T>(Sgd::working_copy));
    }};
  });
}

Kernel adamw_kernel(const Problem& problem, const Gpu& gpu) {
  const UpdateRule rule = problem.attrs.get<UpdateRule>();
  const int64_t count = problem.input().size() / width;
  return with_type(problem.input(AdamW::gradient).dtype, [&]<class T>() {
    const Grid grid = grid_for(adapt<T>, count, gpu);
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, grid, adapt<T>, rule, count, launch.input<StepState>(AdamW::state),
              launch.input<T>(AdamW::gradient), launch.output<float>(AdamW::new_weights),
              launch.output<float>(AdamW::new_mean), launch.output<float>(AdamW::new_mean_square),
              launch.output<T>(AdamW::working_copy));
    }};
  });
}

const KernelDefs kernels{{&adamw_op, own<adamw_kernel>}, {&sgd_op, own<sgd_kernel>}};

}  // namespace
}  // namespace convolt::cuda
