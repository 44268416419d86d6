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

/// A copy on the current GPU.
template <class T>
std::shared_ptr<T> uploaded(const std::vector<T>& values, CudaStream& stream) {
  T* memory = nullptr;
  check(cudaMalloc(&memory, values.size() * sizeof(T)), "cudaMalloc");
  const std::shared_ptr<T> owner(memory,
                                 Destroyer<static_cast<cudaError_t (*)(void*)>(cudaFree)>());
  // On a stream of its own, since the caller may be recording on the given one.
  CudaStream own(stream.gpu());
  own.copy(memory, values.data(), values.size() * sizeof(T));
  own.synchronize();
  return owner;
}

std::vector<Candidate> offer(const Problem& problem, const KernelOptions&, CudaStream& stream) {
  const ResampleTable table = ResampleTable::of(problem);
  const auto starts = uploaded(table.starts, stream);
  const auto taps = uploaded(table.taps, stream);
  const ResampleTable::View view = table.view(starts.get(), taps.get());
  const double filling = table.filling;
  const int64_t sources = problem.input().extents().positions;
  const Extents e = problem.output().extents();
  return only("own", with_packs(problem.output().dtype, e.channels, [&]<class T, int N>() {
                const int64_t count = e.size() / N;
                return Kernel{[=, tables = std::pair(starts, taps)](const Launch& launch) {
                  enqueue(launch, Grid::over(count), resample<T, N>, view, Divisor(e.channels / N),
                          Divisor(e.positions), sources, static_cast<Real<T>>(filling), count,
                          launch.input<T>(), launch.output<T>());
                }};
              }));
}

const KernelDefs kernels{{&resample_op, offer}, {&resample_grad_op, offer}};

}  // namespace
}  // namespace convolt::cuda
