#pragma once

#include "backends/cuda/stream.hpp"
#include "core/registry.hpp"
#include "runtime/kernel.hpp"

namespace convolt::cuda {

/// How the GPU solves an operator's problems. Each file registers those that it implements.
///
/// Our own kernels compute in float32, or in float64 for f64. None uses atomics on floats, so all
/// are deterministic.
struct KernelDef {
  const OpDef* op;
  std::vector<Candidate> (*offer)(const Problem&, const KernelOptions&, CudaStream&);
  Layouts layouts = Layouts::channels_last;

  std::string_view key() const { return op->name; }
};

using KernelDefs = Registered<KernelDef>;

/// The offer of a single kernel.
template <Kernel (*Make)(const Problem&, const Gpu&)>
std::vector<Candidate> own(const Problem& problem, const KernelOptions&, CudaStream& stream) {
  return only("own", Make(problem, stream.gpu()));
}

template <std::vector<Candidate> (*Make)(const Problem&, const Gpu&)>
std::vector<Candidate> several(const Problem& problem, const KernelOptions&, CudaStream& stream) {
  return Make(problem, stream.gpu());
}

}  // namespace convolt::cuda
