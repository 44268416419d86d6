#include "ops/tensor/resample.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"

namespace convolt::cuda {
namespace {

template <class T, int N>
__global__ void resample(ResampleTable::View table, Divisor columns, Divisor positions,
                         int64_t sources, Real<T> filling, int64_t count, const T* from, T* to) {
  await_inputs();
  const int64_t index = thread_index();
  if (index >= count) return;
  int64_t example = index;
  const int column = columns.peel(example);
  const int position = positions.peel(example);
  Reals<T, N> sum{};
  const bool has_source = table.gather(position, [&](int64_t source, double weight) {
    const Reals<T, N> values =
        load<N>(from, (example * sources + source) * columns.value() + column).floats();
    each<N>([&](int i) { sum[i] += static_cast<Real<T>>(weight) * values[i]; });
  });
  if (!has_source) each<N>([&](int i) { sum[i] = filling; });
  store(to, index, sum);
}

/// On a stream of its own, which is all that it waits for.
template <class T>
std::shared_ptr<T> uploaded(const std::vector<T>& values, const Gpu& gpu) {
  const Buffer memory = gpu.allocate(values.size() * sizeof(T));
  CudaStream stream(gpu);
  stream.copy(memory.get(), values.data(), values.size() * sizeof(T));
  stream.synchronize();
  return std::reinterpret_pointer_cast<T>(memory);
}

Kernel resample_kernel(const Problem& problem, const Gpu& gpu) {
  const ResampleTable table = ResampleTable::of(problem);
  const auto starts = uploaded(table.starts, gpu);
  const auto taps = uploaded(table.taps, gpu);
  const ResampleTable::View view = table.view(starts.get(), taps.get());
  const double filling = table.filling;
  const int64_t sources = problem.input().extents().positions;
  const Extents e = problem.output().extents();
  return with_packs(problem.output().dtype, e.channels, [&]<class T, int N>() {
    const int64_t count = e.size() / N;
    return Kernel{[=, tables = std::pair(starts, taps)](const Launch& launch) {
      enqueue(launch, Grid::over(count), resample<T, N>, view, Divisor(e.channels / N),
              Divisor(e.positions), sources, static_cast<Real<T>>(filling), count,
              launch.input<T>(), launch.output<T>());
    }};
  });
}

const KernelDefs kernels{{&resample_op, own<resample_kernel>},
                         {&resample_grad_op, own<resample_kernel>}};

}  // namespace
}  // namespace convolt::cuda
