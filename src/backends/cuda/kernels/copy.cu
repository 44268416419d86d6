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

/// The same walk in steps of `width` elements, if it stays on whole runs of so many.
std::optional<Walk> in_packs(Walk walk, int64_t width) {
  const int last = walk.rank - 1;
  if (walk.steps[last].source != 1 || walk.steps[last].target != 1) return {};
  if (walk.sizes[last] % width != 0) return {};
  walk.size /= width;
  walk.sizes[last] /= width;
  for (Walk::Offsets& step : std::span(walk.steps, last)) {
    if (step.source % width != 0 || step.target % width != 0) return {};
    step = {step.source / width, step.target / width};
  }
  return walk;
}

template <class Unit>
void enqueue_copy(const Launch& launch, const Walk& walk) {
  enqueue(launch, Grid::over(walk.size), copy_strided<Unit>, walk, launch.input<Unit>(),
          launch.output<Unit>());
}

Kernel copy_kernel(const Problem& problem, const Gpu&) {
  const Walk walk =
      Walk::of(problem.input().shape, strides_of(problem.input()), strides_of(problem.output()));
  return with_packs(problem.input().dtype, 1, [&]<class T, int>() {
    const std::optional<Walk> packs = in_packs(walk, full_width<T>);
    return Kernel{[=](const Launch& launch) {
      // The problem doesn't say where in its tensor a view starts.
      const auto bits = reinterpret_cast<std::uintptr_t>(launch.input()) |
                        reinterpret_cast<std::uintptr_t>(launch.output());
      if (packs && bits % 16 == 0) return enqueue_copy<Word<16>>(launch, *packs);
      enqueue_copy<Word<sizeof(T)>>(launch, walk);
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
