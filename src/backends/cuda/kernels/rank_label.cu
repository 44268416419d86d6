#include "ops/loss/rank_label.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/table.cuh"

namespace convolt::cuda {
namespace {

/// A block for each example.
template <class T>
__global__ void rank_label(int classes, const T* logits, const int32_t* labels, float* tallies) {
  await_inputs();
  const T* row = logits + int64_t{blockIdx.x} * classes;
  const int label = labels[blockIdx.x];
  const float own = row[label];
  float largest = -INFINITY;
  for (int c = threadIdx.x; c < classes; c += block_threads) largest = fmaxf(largest, row[c]);
  largest = across_warps(block_threads, largest, [](float a, float b) { return fmaxf(a, b); });

  float sum = 0;
  int rank = 0;
  int guess = classes - 1;
  for (int c = threadIdx.x; c < classes; c += block_threads) {
    const float score = row[c];
    sum += expf(score - largest);
    rank += RankLabel::comes_before(score, c, own, label) ? 1 : 0;
    if (score == largest) guess = min(guess, c);
  }
  sum = sum_across_block(sum);
  rank = sum_across_block(rank);
  guess = across_warps(block_threads, guess, [](int a, int b) { return min(a, b); });
  if (threadIdx.x > 0) return;
  float* result = tallies + int64_t{blockIdx.x} * RankLabel::columns;
  result[RankLabel::loss] = logf(sum) + (largest - own);
  result[RankLabel::rank] = static_cast<float>(rank);
  result[RankLabel::guess] = static_cast<float>(guess);
  result[RankLabel::probability] = 1 / sum;
}

Kernel rank_label_kernel(const Problem& problem, const Gpu&) {
  const auto batch = static_cast<unsigned>(problem.input().shape[0]);
  const auto classes = static_cast<int>(problem.input().shape[1]);
  return with_type(problem.input().dtype, [&]<class T>() {
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, {batch}, rank_label<T>, classes, launch.input<T>(), launch.input<int32_t>(1),
              launch.output<float>());
    }};
  });
}

const KernelDefs kernels{{&rank_label_op, own<rank_label_kernel>}};

}  // namespace
}  // namespace convolt::cuda
