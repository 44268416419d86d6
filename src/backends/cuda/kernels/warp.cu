#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/input/mosaic.hpp"
#include "ops/input/warp.hpp"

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

/// A thread for each stroke. Those of a row interleave.
template <class Painter>
__global__ void __launch_bounds__(block_threads, 4)
    paint(Painter painter, Divisor strokes_per_row, Divisor height) {
  await_inputs();
  int64_t place = thread_index();
  const int first_x = strokes_per_row.peel(place);
  const int y = height.peel(place);
  if (place < painter.canvas.out.batch) painter({place, y, first_x, strokes_per_row.value()});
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

/// Strokes are as long as they can be while there are threads enough to fill the GPU. A row has at
/// least sixteen, so that neighbouring threads read and write neighbouring pixels.
template <class Painter>
Kernel paint_kernel(const Problem& problem, const Gpu& gpu) {
  const Painter plan(problem, Layout::channels_last);
  const int height = plan.canvas.height;
  const int64_t rows = plan.canvas.out.batch * height;
  const int64_t wanted = ceil_div(threads_to_fill(gpu), rows);
  const int64_t strokes = std::min<int64_t>(round_up(wanted, 16), plan.canvas.width);
  return {[=](const Launch& launch) {
    Painter painter = plan;
    painter.bind(launch);
    enqueue(launch, Grid::over(rows * strokes), paint<Painter>, painter, Divisor(strokes),
            Divisor(height));
  }};
}

Kernel apply_warps_kernel(const Problem& problem, const Gpu& gpu) {
  return with_type(problem.output().dtype, [&]<class T>() {
    return with_field_type(problem.input().dtype, [&]<class Source>() {
      return paint_kernel<PaintWarps<Source, T>>(problem, gpu);
    });
  });
}

Kernel paint_mosaics_kernel(const Problem& problem, const Gpu& gpu) {
  return with_type(problem.output().dtype, [&]<class T>() {
    return with_sample_type(problem.input().dtype, [&]<class Source>() {
      return paint_kernel<PaintMosaics<Source, T>>(problem, gpu);
    });
  });
}

const KernelDefs kernels{{&draw_warps_op, own<draw_warps_kernel>, Layouts::either},
                         {&apply_warps_op, own<apply_warps_kernel>, Layouts::either},
                         {&paint_mosaics_op, own<paint_mosaics_kernel>, Layouts::either}};

}  // namespace
}  // namespace convolt::cuda
