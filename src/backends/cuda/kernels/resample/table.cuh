#pragma once

#include <optional>

#include "backends/cuda/kernels/launch.cuh"
#include "backends/cuda/kernels/pack.cuh"
#include "ops/tensor/resample.hpp"

namespace convolt::cuda {

template <class R>
struct alignas(2 * sizeof(R)) Tap {
  int source;
  R weight;
};

template <class R>
std::vector<Tap<R>> rounded_taps(const ResampleTable& table) {
  std::vector<Tap<R>> taps;
  for (const auto [source, weight] : table.taps) taps.push_back({source, static_cast<R>(weight)});
  return taps;
}

/// Whether it leaves the one plane of a flat image as it is.
inline bool is_flat(const ResampleTable& table) {
  return table.in[0] == 1 && table.out[0] == 1 && table.starts[1] == 1 && table.taps[0].weight == 1;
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

/// For a flat image whose height changes several times over. Empty for any other table.
std::optional<Kernel> far_resizing_kernel(const ResampleTable& table, const TensorType& result,
                                          const Gpu& gpu);

}  // namespace convolt::cuda
