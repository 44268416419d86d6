#include "ops/nn/suppress.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

constexpr int suppressing_threads = 512;

/// Higher for a better box, since positive floats sort as their bits do. 0 is for none.
__device__ unsigned long long rank_of_box(float score, int point) {
  return static_cast<unsigned long long>(__float_as_uint(score)) << 32 |
         ~static_cast<unsigned>(point);
}

/// A block takes one class of one example. Each thread has a list of the points that are still in
/// the running. In a round, the block keeps the best of all, and each thread drops what that hides.
template <class T>
__global__ void suppress_boxes(Suppression<T> job, int* lists) {
  await_inputs();
  const int64_t item = blockIdx.x;
  int* const list = lists + item * job.points() + threadIdx.x;
  int length = 0;
  unsigned long long best = 0;
  const auto retain = [&](int point, float score) {
    list[suppressing_threads * length++] = point;
    best = max(best, rank_of_box(score, point));
  };
#pragma unroll 4
  for (int point = threadIdx.x; point < job.points(); point += suppressing_threads) {
    if (const float score = job.box(item, point).score; score > 0) retain(point, score);
  }

  ScoredBox* const kept = job.kept(item);
  int64_t place = 0;
  for (; place < job.places(); ++place) {
    best = across_warps(suppressing_threads, best, [](auto a, auto b) { return max(a, b); });
    if (best == 0) break;
    const auto winner = static_cast<int>(~static_cast<unsigned>(best));
    const ScoredBox top = job.box(item, winner);
    if (threadIdx.x == 0) kept[place] = top;
    const int before = length;
    length = 0;
    best = 0;
    for (int i = 0; i < before; ++i) {
      const int point = list[suppressing_threads * i];
      const ScoredBox box = job.box(item, point);
      if (point != winner && !top.hides(box.rect)) retain(point, box.score);
    }
  }
  for (place += threadIdx.x; place < job.places(); place += suppressing_threads) kept[place] = {};
}

Kernel suppress_kernel(const Problem& problem, const Gpu&) {
  return with_type(problem.input().dtype, [&]<class T>() {
    const Suppression<T> plan(problem, problem.input().layout);
    const auto run = [plan](const Launch& launch) {
      Suppression<T> job = plan;
      job.bind(launch);
      enqueue(launch, {static_cast<unsigned>(job.count), suppressing_threads}, suppress_boxes<T>,
              job, static_cast<int*>(launch.scratch));
    };
    return Kernel{run, plan.count * plan.points() * sizeof(int)};
  });
}

const KernelDefs kernels{{&suppress_op, own<suppress_kernel>}};

}  // namespace
}  // namespace convolt::cuda
