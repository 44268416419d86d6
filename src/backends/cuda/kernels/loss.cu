// The losses that compare each output with a target of its own.

#include "ops/loss/loss.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/block_sum.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/optim/step_state.hpp"

namespace convolt::cuda {
namespace {

/// A block for each example.
template <class T>
__global__ void compare(bool binary, int64_t size, const T* outputs, const float* targets,
                        const StepState* state, float* losses, T* doutputs) {
  await_inputs();
  const float scale = state->loss_scale / static_cast<float>(gridDim.x * size);
  const int64_t first = blockIdx.x * size;
  float sum = 0;
  for (int64_t i = first + threadIdx.x; i < first + size; i += block_threads) {
    const auto term = LossTerm<float>::of(binary, outputs[i], targets[i]);
    sum += term.loss;
    doutputs[i] = term.slope * scale;
  }
  sum = sum_across_block(sum);
  if (threadIdx.x == 0) losses[blockIdx.x] = sum / static_cast<float>(size);
}

Kernel target_loss_kernel(const Problem& problem, const Gpu&) {
  using Slot = TargetLoss;
  const bool binary = problem.is(bce_op);
  const auto batch = static_cast<unsigned>(problem.input().shape[0]);
  const int64_t size = problem.input().size() / batch;
  return with_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, {batch}, compare<T>, binary, size, launch.input<T>(Slot::outputs),
              launch.input<float>(Slot::targets), launch.input<StepState>(Slot::state),
              launch.output<float>(Slot::losses), launch.output<T>(Slot::doutputs));
    }};
  });
}

const KernelDefs kernels{{&bce_op, own<target_loss_kernel>}, {&mse_op, own<target_loss_kernel>}};

}  // namespace
}  // namespace convolt::cuda
