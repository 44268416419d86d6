// Padding, resizing and upsampling, each as a table of weighted sources.

#include "ops/tensor/resample.hpp"

#include "backends/cuda/kernel_def.hpp"
#include "backends/cuda/kernels/pack.cuh"
#include "backends/cuda/kernels/window.cuh"
#include "ops/nn/upsample.hpp"

namespace convolt::cuda {
namespace {

template <class R>
struct alignas(2 * sizeof(R)) Tap {
  int source;
  R weight;
};

/// A `ResampleTable` on the GPU.
template <class R>
struct Table {
  const int* starts;
  const Tap<R>* taps;
  int in_depth, in_height, in_width;
  Places places;
  R filling;
};

/// A thread writes one pack. It loads its sources in squares of 2 × 2, which are all that linear
/// interpolation has.
template <class T, int N>
__global__ void __launch_bounds__(block_threads)
    resample(Table<Real<T>> table, int64_t count, const T* from, T* to) {
  const int64_t index = thread_index();
  const Place p = table.places.at(min(index, count - 1));
  const int packs = table.places.columns.value();
  const int* const by_row = table.starts + table.places.depth.value();
  const int* const by_column = by_row + table.places.height.value();
  const int first[] = {table.starts[p.z], by_row[p.y], by_column[p.x]};
  const int end[] = {table.starts[p.z + 1], by_row[p.y + 1], by_column[p.x + 1]};
  await_inputs();
  if (index >= count) return;
  const T* example =
      from + (p.n * table.in_depth * table.in_height * table.in_width * packs + p.column) * N;
  Reals<T, N> sum{};
  for (int i = first[0]; i < end[0]; ++i) {
    const Tap<Real<T>> z = table.taps[i];
    for (int j = first[1]; j < end[1]; j += 2) {
      const Tap<Real<T>> y[] = {table.taps[j], table.taps[min(j + 1, end[1] - 1)]};
      for (int k = first[2]; k < end[2]; k += 2) {
        const Tap<Real<T>> x[] = {table.taps[k], table.taps[min(k + 1, end[2] - 1)]};
        const auto exists = [&](int corner) {
          return j + corner / 2 < end[1] && k + corner % 2 < end[2];
        };
        Packed<T, N> fetched[4];
        each<4>([&](int corner) {
          const int line = z.source * table.in_height + y[corner / 2].source;
          if (exists(corner))
            fetched[corner] =
                load<N>(example, (line * table.in_width + x[corner % 2].source) * packs);
        });
        each<4>([&](int corner) {
          if (!exists(corner)) return;
          const Real<T> weight = z.weight * y[corner / 2].weight * x[corner % 2].weight;
          const Reals<T, N> values = fetched[corner].floats();
          each<N>([&](int c) { sum[c] += weight * values[c]; });
        });
      }
    }
  }
  if (first[0] == end[0] || first[1] == end[1] || first[2] == end[2])
    each<N>([&](int c) { sum[c] = table.filling; });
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

ResampleTable upsampling_table(const Problem& problem) {
  ResampleTable table{.starts = {0}};
  for (int i = 0; const Resampling& axis : Resampling::of(problem)) {
    table.in[i] = axis.read();
    table.out[i++] = axis.written();
    for (int to = 0; to < axis.written(); ++to) {
      for (int from = axis.first(to); from < axis.end(to); ++from) {
        if (const auto weight = axis.weight<double>(to, from); weight != 0)
          table.taps.push_back({from, weight});
      }
      table.starts.push_back(static_cast<int>(table.taps.size()));
    }
  }
  return table;
}

Kernel resample_kernel(const Problem& problem, const Gpu& gpu) {
  const ResampleTable given = problem.attrs.has<UpsampleSettings>() ? upsampling_table(problem)
                                                                    : ResampleTable::of(problem);
  const Window sizes{3, {given.out[0]}, {given.out[1]}, {given.out[2]}};
  const Extents e = problem.output().extents();
  return with_packs(problem.output().dtype, e.channels, [&]<class T, int N>() {
    std::vector<Tap<Real<T>>> rounded_taps;
    for (const auto [source, weight] : given.taps)
      rounded_taps.push_back({source, static_cast<Real<T>>(weight)});
    const auto starts = uploaded(given.starts, gpu);
    const auto taps = uploaded(rounded_taps, gpu);
    const Table<Real<T>> table{starts.get(),
                               taps.get(),
                               given.in[0],
                               given.in[1],
                               given.in[2],
                               Places(sizes, &WindowAxis::in, e.channels / N),
                               static_cast<Real<T>>(given.filling)};
    const int64_t count = e.size() / N;
    return Kernel{[=, owners = std::pair(starts, taps)](const Launch& launch) {
      enqueue(launch, Grid::over(count), resample<T, N>, table, count, launch.input<T>(),
              launch.output<T>());
    }};
  });
}

const KernelDefs kernels{{&resample_op, own<resample_kernel>},
                         {&resample_grad_op, own<resample_kernel>},
                         {&upsample_op, own<resample_kernel>},
                         {&upsample_grad_op, own<resample_kernel>}};

}  // namespace
}  // namespace convolt::cuda
