#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/strided.hpp"

namespace convolt::cuda {
namespace {

template <class Unit>
__global__ void copy_strided(Walk walk, const Unit* source, Unit* target) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= walk.size) return;
  const Walk::Offsets at = walk.at(index);
  target[at.target] = source[at.source];
}

template <class Unit>
__global__ void fill_zeros(int64_t count, Unit* target) {
  await_inputs();
  const int64_t index = thread_index();
  if (index < count) target[index] = Unit{};
}

Kernel copy_kernel(const Problem& problem, const Gpu&) {
  const Walk walk =
      Walk::of(problem.input().shape, strides_of(problem.input()), strides_of(problem.output()));
  return with_packs(problem.input().dtype, 1, [&]<class T, int>() {
    using Unit = Word<sizeof(T)>;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(walk.size), copy_strided<Unit>, walk, launch.input<Unit>(),
              launch.output<Unit>());
    }};
  });
}

Kernel zeros_kernel(const Problem& problem, const Gpu&) {
  const int64_t count = problem.output().size();
  return with_packs(problem.output().dtype, 1, [&]<class T, int>() {
    using Unit = Word<sizeof(T)>;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), fill_zeros<Unit>, count, launch.output<Unit>());
    }};
  });
}

const KernelDefs kernels{{&copy_op, own<copy_kernel>, Layouts::any},
                         {&zeros_op, own<zeros_kernel>}};

}  // namespace
}  // namespace convolt::cuda
