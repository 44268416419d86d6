// The operators that are jobs, as ops/items.hpp describes, with a thread for each item.

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/input/fit_frame.hpp"
#include "ops/input/mosaic.hpp"
#include "ops/loss/box_loss.hpp"
#include "ops/tensor/cast.hpp"

namespace convolt::cuda {
namespace {

template <class Job>
__global__ void each_item(Job job) {
  await_inputs();
  if (thread_index() < job.count) job(thread_index());
}

template <class Job>
Kernel items(const Problem& problem, const Gpu&) {
  return {[plan = Job(problem, Layout::channels_last)](const Launch& launch) {
    Job job = plan;
    job.bind(launch);
    enqueue(launch, Grid::over(job.count), each_item<Job>, job);
  }};
}

/// For a job that has the type of its first input.
template <template <class> class Job>
Kernel typed_items(const Problem& problem, const Gpu& gpu) {
  return with_type(problem.input().dtype, [&]<class T>() { return items<Job<T>>(problem, gpu); });
}

Kernel fit_frame(const Problem& problem, const Gpu& gpu) {
  return problem.output().dtype == DType::u8 ? items<FitFrame<uint8_t>>(problem, gpu)
                                             : items<FitFrame<uint16_t>>(problem, gpu);
}

const KernelDefs kernels{{&cast_op, own<items<Cast>>, Layouts::either},
                         {&fit_frame_op, own<fit_frame>},
                         {&draw_mosaics_op, own<items<DrawMosaics>>, Layouts::either},
                         {&move_boxes_op, own<items<MoveBoxes>>},
                         {&pick_points_op, own<typed_items<PickPoints>>},
                         {&match_points_op, own<items<MatchPoints>>},
                         {&box_loss_op, own<typed_items<PointLosses>>}};

}  // namespace
}  // namespace convolt::cuda
