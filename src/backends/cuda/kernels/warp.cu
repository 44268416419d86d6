#include "ops/input/warp.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

__global__ void draw_warps(WarpSampler sampler, int64_t batch, const StepState* state,
                           const int32_t* order, const int32_t* labels, Warp* warps,
                           int32_t* batch_labels) {
  await_inputs();
  const int64_t n = thread_index();
  if (n >= batch) return;
  warps[n] = sampler.draw(state, order, n);
  if (batch_labels != nullptr) batch_labels[n] = labels[sampler.example(state, order, n)];
}

/// A thread for each position.
template <class Source, class T>
__global__ void apply_warps(Warper warper, Divisor positions, Divisor width, WarpInputs<Source> in,
                            T* batch) {
  await_inputs();
  int64_t n = thread_index();
  if (n >= warper.out.batch * warper.out.positions) return;
  T* pixel = batch + n * warper.out.channels;
  int y = positions.peel(n);
  const int x = width.peel(y);
  warper.compute(in, in.warps[n], warper.pair_at(in, n), x, y,
                 [pixel](int c, float value) { pixel[c] = value; });
}

Kernel draw_warps_kernel(const Problem& problem, const Gpu&) {
  using Slot = LoadBatch;
  const WarpSampler sampler = WarpSampler::of(problem);
  const int64_t batch = problem.output().shape[0];
  return {[=](const Launch& launch) {
    enqueue(launch, Grid::over(batch), draw_warps, sampler, batch,
            launch.input<StepState>(Slot::state), launch.input<int32_t>(Slot::order),
            launch.input<int32_t>(Slot::labels), launch.output<Warp>(Slot::x),
            launch.output<int32_t>(Slot::batch_labels));
  }};
}

Kernel apply_warps_kernel(const Problem& problem, const Gpu&) {
  const Warper warper(problem);
  return with_type(problem.output().dtype, [&]<class T>() {
    return with_field_type(problem.input().dtype, [&]<class Source>() {
      return Kernel{[warper](const Launch& launch) {
        enqueue(launch, Grid::over(warper.out.batch * warper.out.positions), apply_warps<Source, T>,
                warper, Divisor(warper.out.positions), Divisor(warper.out_width),
                WarpInputs<Source>::of(launch), launch.output<T>());
      }};
    });
  });
}

const KernelDefs kernels{{&draw_warps_op, own<draw_warps_kernel>, Layouts::either},
                         {&apply_warps_op, own<apply_warps_kernel>, Layouts::either}};

}  // namespace
}  // namespace convolt::cuda
