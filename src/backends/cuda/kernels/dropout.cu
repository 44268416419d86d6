#include "ops/dropout.hpp"

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

constexpr int group = DropoutMask::group;

/// A thread for each group of channels that shares a draw. `N` is a whole group, or 1.
template <class T, int N>
__global__ void drop(DropoutMask mask, int64_t count, Divisor groups, int64_t channels,
                     const StepState* state, const T* x, T* y) {
  await_inputs();
  int64_t row = thread_index();
  if (row >= count) return;
  const int first = groups.peel(row) * group;
  const int64_t start = (row * channels + first) / N;
  const auto is_inside = [&](int part) { return N == group || first + part < channels; };
  Packed<T, N> fetched[group / N];
  each<group / N>([&](int part) {
    if (is_inside(part)) fetched[part] = load<N>(x, start + part);
  });
  const RandomBits bits = mask.bits(*state, row, first);
  const auto scale = static_cast<float>(mask.scale);
  each<group / N>([&](int part) {
    if (!is_inside(part)) return;
    Floats<N> values = fetched[part].floats();
    each<N>([&](int i) { values[i] = mask.keeps(bits, part + i) ? values[i] * scale : 0; });
    store(y, start + part, values);
  });
}

}  // namespace

Kernel dropout_kernel(const Problem& problem, const Gpu&) {
  const DropoutMask mask = DropoutMask::of(problem);
  const Extents e = problem.input().extents();
  const int64_t count = e.rows() * mask.groups_per_row;
  return with_type(problem.input().dtype, [&]<class T>() {
    const auto kernel = e.channels % group == 0 ? drop<T, group> : drop<T, 1>;
    return Kernel{[=](const Launch& launch) {
      enqueue(launch, Grid::over(count), kernel, mask, count, Divisor(mask.groups_per_row),
              e.channels, launch.input<StepState>(1), launch.input<T>(), launch.output<T>());
    }};
  });
}

}  // namespace convolt::cuda
