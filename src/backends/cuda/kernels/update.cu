// The update: the overflow check, the optimizer over the flat buffers, and the step's bookkeeping.

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/sgd.hpp"
#include "ops/step.hpp"

namespace convolt::cuda {
namespace {

constexpr int width = 4;

template <class T>
__global__ void descend(Sgd sgd, int64_t count, const StepState* state, const T* gradient,
                        float* weights, float* velocity, T* working_copy) {
  __shared__ float rate;
  await_inputs();
  if (state->overflow != 0) return;
  const float unscale = 1 / state->loss_scale;
  // The schedule is in double precision, of which most GPUs have little.
  if (threadIdx.x == 0) rate = static_cast<float>(sgd.schedule.rate(*state));
  __syncthreads();
  for (int64_t index = thread_index(); index < count; index += gridDim.x * block_threads) {
    const Floats<width> slope = load<width>(gradient, index).floats();
    Floats<width> weight = load<width>(weights, index).floats();
    Floats<width> speed =
        velocity == nullptr ? Floats<width>{} : load<width>(velocity, index).floats();
    each<width>([&](int i) { sgd.apply(rate, slope[i] * unscale, weight[i], speed[i]); });
    store(weights, index, weight);
    if (velocity != nullptr) store(velocity, index, speed);
    if (working_copy != nullptr) store(working_copy, index, weight);
  }
}

template <class T>
__global__ void find_overflow(int64_t count, const T* values, StepState* state) {
  await_inputs();
  if (thread_index() >= count) return;
  const Floats<8> found = load<8>(values, thread_index()).floats();
  bool finite = true;
  each<8>([&](int i) { finite = finite && isfinite(found[i]); });
  if (!finite) state->overflow = 1;
}

__global__ void commit_statistics(int64_t count, const StepState* state, float* running,
                                  float* pending) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  if (state->overflow != 0) {
    pending[index] = running[index];
  } else {
    running[index] = pending[index];
  }
}

/// A single block.
__global__ void finish(LossScaling scaling, int64_t batch, const float* losses, StepState* state) {
  __shared__ double by_warp[block_threads / warp_threads];
  await_inputs();
  StepState next = *state;
  double sum = 0;
  for (int64_t i = threadIdx.x; i < batch; i += block_threads) sum += losses[i];
  sum = sum_across(warp_threads, sum);
  if (threadIdx.x % warp_threads == 0) by_warp[threadIdx.x / warp_threads] = sum;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (int warp = 1; warp < block_threads / warp_threads; ++warp) sum += by_warp[warp];
  finish_step(next, scaling, sum, batch);
  *state = next;
}

}  // namespace

Kernel sgd_kernel(const Problem& problem, const Gpu& gpu) {
  const Sgd sgd = Sgd::of(problem.attrs);
  const int64_t count = problem.input().size() / width;
  return with_type(problem.input(Sgd::gradient).dtype, [&]<class T>() {
    const Grid grid =
        Grid::over(std::min<int64_t>(count, resident_blocks(gpu, descend<T>) * block_threads));
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, grid, descend<T>, sgd, count, launch.input<StepState>(Sgd::state),
              launch.input<T>(Sgd::gradient), launch.output<float>(Sgd::new_weights),
              launch.output<float>(Sgd::new_velocity), launch.output<T>(Sgd::working_copy));
    }};
  });
}

Kernel find_overflow_kernel(const Problem& problem, const Gpu&) {
  const int64_t count = problem.input().size() / 8;
  return with_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), find_overflow<T>, count, launch.input<T>(),
              launch.output<StepState>());
    }};
  });
}

Kernel commit_statistics_kernel(const Problem& problem, const Gpu&) {
  const int64_t count = problem.output().size();
  return {[=](const Launch& launch) {
    enqueue(launch, Grid::over(count), commit_statistics, count, launch.input<StepState>(),
            launch.output<float>(0), launch.output<float>(1));
  }};
}

Kernel finish_step_kernel(const Problem& problem, const Gpu&) {
  const LossScaling scaling = loss_scaling_of(problem.attrs);
  const int64_t batch = problem.input().size();
  return {[=](const Launch& launch) {
    enqueue(launch, {1}, finish, scaling, batch, launch.input<float>(), launch.output<StepState>());
  }};
}

}  // namespace convolt::cuda
