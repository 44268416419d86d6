// The update around the optimizer: checking, gathering and clipping the gradients, and the step's
// bookkeeping.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/block_sum.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/optim/gradients.hpp"
#include "ops/optim/step.hpp"

namespace convolt::cuda {
namespace {

template <class T>
__global__ void find_overflow(int64_t count, const T* values, StepState* state) {
  await_inputs();
  if (thread_index() >= count) return;
  const Floats<8> found = load<8>(values, thread_index()).floats();
  bool finite = true;
  each<8>([&](int i) { finite = finite && isfinite(found[i]); });
  if (!finite) state->overflow = 1;
}

/// A single thread.
__global__ void weigh_batch(double factor, const float* weight, StepState* state) {
  await_inputs();
  state->batch_weight = static_cast<float>(factor * (weight == nullptr ? 1 : *weight));
}

template <class T>
__global__ void accumulate(int64_t count, const StepState* state, T* gradient, float* gathered) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count || state->overflow != 0) return;
  Floats<4> slope = load<4>(gradient, index).floats();
  Floats<4> sum = load<4>(gathered, index).floats();
  each<4>([&](int i) { accumulate_gradient(*state, slope[i], sum[i]); });
  store(gathered, index, sum);
  if (state->updates_weights()) store(gradient, index, slope);
}

template <class T>
__global__ void sum_squares(int64_t count, const StepState* state, const T* gradient,
                            double* parts) {
  await_inputs();
  const float unscale = 1 / state->loss_scale;
  double sum = 0;
  stride_over(count, [&](int64_t index) {
    const Floats<8> slope = load<8>(gradient, index).floats();
    float squares = 0;
    each<8>([&](int i) { squares += (slope[i] * unscale) * (slope[i] * unscale); });
    sum += squares;
  });
  sum = sum_across_block(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

/// A single block.
__global__ void clip(double max_norm, unsigned count, const double* parts, StepState* state) {
  await_inputs();
  const double squares = sum_across_block(threadIdx.x < count ? parts[threadIdx.x] : 0);
  if (threadIdx.x == 0) limit_norm(*state, squares, max_norm);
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
  await_inputs();
  StepState next = *state;
  double sum = 0;
  for (int64_t i = threadIdx.x; i < batch; i += block_threads) sum += losses[i];
  sum = sum_across_block(sum);
  if (threadIdx.x != 0) return;
  finish_step(next, scaling, sum, batch);
  *state = next;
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

Kernel weigh_batch_kernel(const Problem& problem, const Gpu&) {
  return {[factor = problem.attrs.get<BatchWeight>().factor](const Launch& launch) {
    enqueue(launch, {1, 1}, weigh_batch, factor, launch.input<float>(1),
            launch.output<StepState>());
  }};
}

Kernel accumulate_kernel(const Problem& problem, const Gpu&) {
  const int64_t count = problem.input().size() / 4;
  return with_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), accumulate<T>, count, launch.input<StepState>(2),
              launch.output<T>(0), launch.output<float>(1));
    }};
  });
}

Kernel clip_kernel(const Problem& problem, const Gpu&) {
  const double max_norm = problem.attrs.get<ClipSettings>().max_norm;
  const int64_t count = problem.input().size() / 8;
  const Grid grid = summing_grid(count);
  return with_type(problem.input().dtype, [&]<class T>() {
    const auto run = [=](const Launch& launch) {
      auto* state = launch.output<StepState>();
      auto* parts = static_cast<double*>(launch.scratch);
      enqueue(launch, grid, sum_squares<T>, count, state, launch.input<T>(), parts);
      enqueue(launch, {1}, clip, max_norm, grid.blocks.x, parts, state);
    };
    return Kernel{run, grid.blocks.x * sizeof(double)};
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
  const LossScaling scaling = problem.attrs.get<LossScaling>();
  const int64_t batch = problem.input().size();
  return {[=](const Launch& launch) {
    enqueue(launch, {1}, finish, scaling, batch, launch.input<float>(), launch.output<StepState>());
  }};
}

const KernelDefs kernels{{&accumulate_op, own<accumulate_kernel>},
                         {&weigh_batch_op, own<weigh_batch_kernel>},
                         {&clip_op, own<clip_kernel>},
                         {&commit_statistics_op, own<commit_statistics_kernel>},
                         {&find_overflow_op, own<find_overflow_kernel>},
                         {&finish_step_op, own<finish_step_kernel>}};

}  // namespace
}  // namespace convolt::cuda
