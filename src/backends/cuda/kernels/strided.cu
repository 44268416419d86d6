#include "ops/tensor/strided.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/block_sum.cuh"

namespace convolt::cuda {
namespace {

__global__ void mix_all(Walk walk, Mix mix, const float* source, float* target) {
  await_inputs();
  stride_over(walk.size, [&](int64_t index) {
    const Walk::Offsets at = walk.at(index);
    mix.apply(source[at.source], target[at.target]);
  });
}

__global__ void mix_rows(RowMoves moves, const float* source, const int64_t* plan, float* target) {
  await_inputs();
  stride_over(moves.runs * moves.row.size, [&](int64_t index) {
    const int64_t run = index / moves.row.size;
    moves.apply(plan, run, moves.row.at(index - run * moves.row.size), source, target);
  });
}

__global__ void fill_uniform(Walk walk, UniformFill fill, float* target) {
  await_inputs();
  stride_over(walk.size, [&](int64_t index) {
    const Walk::Offsets at = walk.at(index);
    const int64_t place = fill.origin + at.source;
    target[at.target] = fill.value(fill.bits(place), place);
  });
}

__global__ void square_sum(int64_t count, const float* values, double* parts) {
  await_inputs();
  double sum = 0;
  stride_over(count, [&](int64_t index) {
    const double value = values[index];
    sum += value * value;
  });
  sum = sum_across_block(sum);
  if (threadIdx.x == 0) parts[blockIdx.x] = sum;
}

/// `stride_over` counts a grid's threads in 32 bits.
Grid grid_for(int64_t count) { return Grid::over(std::min<int64_t>(count, 1 << 24)); }

Kernel mix_kernel(const Problem& problem, const Gpu&) {
  return {[walk = problem.attrs.get<Walk>(), mix = problem.attrs.get<Mix>()](const Launch& launch) {
    enqueue(launch, grid_for(walk.size), mix_all, walk, mix, launch.input<float>(),
            launch.output<float>());
  }};
}

Kernel mix_rows_kernel(const Problem& problem, const Gpu&) {
  return {[moves = problem.attrs.get<RowMoves>()](const Launch& launch) {
    enqueue(launch, grid_for(moves.runs * moves.row.size), mix_rows, moves, launch.input<float>(0),
            launch.input<int64_t>(1), launch.output<float>());
  }};
}

Kernel fill_uniform_kernel(const Problem& problem, const Gpu&) {
  const Walk walk = problem.attrs.get<Walk>();
  return {[walk, fill = UniformFill::of(problem.attrs)](const Launch& launch) {
    enqueue(launch, grid_for(walk.size), fill_uniform, walk, fill, launch.output<float>());
  }};
}

Kernel square_sum_kernel(const Problem& problem, const Gpu&) {
  return {[count = problem.input().size()](const Launch& launch) {
    enqueue(launch, {square_sum_parts}, square_sum, count, launch.input<float>(),
            launch.output<double>());
  }};
}

const KernelDefs kernels{{&fill_uniform_op, own<fill_uniform_kernel>},
                         {&mix_op, own<mix_kernel>},
                         {&mix_rows_op, own<mix_rows_kernel>},
                         {&square_sum_op, own<square_sum_kernel>}};

}  // namespace
}  // namespace convolt::cuda
