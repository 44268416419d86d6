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

  /// Whether a problem that has a formula is better off with a generated kernel. Null for never.
  bool (*prefers_formula)(const Problem&) = nullptr;

  std::string_view key() const { return op->name; }
};

using KernelDefs = Registered<KernelDef>;

/// Whether a kernel over this tensor runs long enough to be worth compiling.
inline bool is_large(const TensorType& type) { return type.size() >= 1 << 20; }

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
