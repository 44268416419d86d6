#include "ops/nn/dropout.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

constexpr int group = DropoutMask::group;

/// Channels last, in whole groups: a thread for each group, which is one draw and one pack.
template <class T>
__global__ void drop_packs(DropoutMask mask, Divisor packs, int64_t count, const StepState* state,
                           const T* x, T* y) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  Reals<T, group> values = load<group>(x, index).floats();
  int64_t row = index;
  const int pack = packs.peel(row);
  const RandomBits bits = mask.bits_of_group(*state, row, pack);
  const auto scale = static_cast<Real<T>>(mask.scale);
  each<group>([&](int i) { values[i] = mask.keeps(bits, i) ? values[i] * scale : 0; });
  store(y, index, values);
}

/// Any layout: a thread for one group of channels at `N` positions, which are neighbours if N > 1.
template <class T, int N>
__global__ void drop_planes(DropoutMask mask, Extents e, int64_t count, Divisor runs,
                            Divisor groups, const StepState* state, const T* x, T* y) {
  await_inputs();
  int64_t n = thread_index();
  if (n >= count) return;
  // Neighbouring threads go along whichever axis is the fastest in memory.
  int first = e.channels_last ? groups.peel(n) * group : 0;
  const int position = runs.peel(n) * N;
  if (!e.channels_last) first = groups.peel(n) * group;
  const int64_t start = e.offset(n, first, position) / N;
  const int64_t step = e.channels_last ? 1 : runs.value();
  Packed<T, N> fetched[group];
  each<group>([&](int c) {
    if (first + c < e.channels) fetched[c] = load<N>(x, start + c * step);
  });
  RandomBits bits[N];
  each<N>([&](int i) { bits[i] = mask.bits(*state, n * e.positions + position + i, first); });
  const auto scale = static_cast<Real<T>>(mask.scale);
  each<group>([&](int c) {
    if (first + c >= e.channels) return;
    Reals<T, N> values = fetched[c].floats();
    each<N>([&](int i) { values[i] = mask.keeps(bits[i], c) ? values[i] * scale : 0; });
    store(y, start + c * step, values);
  });
}

Kernel dropout_kernel(const Problem& problem, const Gpu&) {
  const DropoutMask mask = DropoutMask::of(problem);
  const TensorType& type = problem.input();
  Extents e = type.extents();
  e.channels_last = type.lies_as(Layout::channels_last);
  if (e.channels_last && e.channels % group == 0) {
    return with_any_type(type.dtype, [&]<class T>() {
      return Kernel{[=](const Launch& launch) {
        enqueue(launch, Grid::over(e.size() / group), drop_packs<T>, mask,
                Divisor(e.channels / group), e.size() / group, launch.input<StepState>(1),
                launch.input<T>(), launch.output<T>());
      }};
    });
  }
  return with_packs(type.dtype, e.channels_last ? 1 : e.positions, [&]<class T, int N>() {
    const int64_t count = e.rows() / N * mask.groups_per_row;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), drop_planes<T, N>, mask, e, count,
              Divisor(e.positions / N), Divisor(mask.groups_per_row), launch.input<StepState>(1),
              launch.input<T>(), launch.output<T>());
    }};
  });
}

const KernelDefs kernels{{&dropout_op, own<dropout_kernel>, Layouts::either}};

}  // namespace
}  // namespace convolt::cuda
