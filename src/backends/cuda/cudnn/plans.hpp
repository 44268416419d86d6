#pragma once

#include "backends/cuda/cudnn/descriptor.hpp"
#include "backends/cuda/stream.hpp"

namespace convolt::cuda {

/// A graph of cuDNN operations, and where its tensors lie when it runs.
struct OperationGraph {
  std::vector<Descriptor> operations;

  /// The tensor with the id i is at `addresses(launch)[i]`. Virtual tensors have higher ids.
  std::function<std::vector<void*>(const Launch&)> addresses;

  /// For tensors of its own, at the start of the scratch memory. An engine's workspace follows.
  std::size_t scratch_bytes = 0;
};

struct PlanLimits {
  int count = 1;  ///< Of plans, in the order of cuDNN's heuristics.
  std::size_t workspace_bytes = 0;
  bool tensor_cores = true;  ///< On which float32 is rounded to 10 bits.
  bool deterministic = false;
  bool thorough = false;  ///< Also asks the slower heuristics.
  std::vector<int64_t> barred_engines;
};

/// The engines that can run `graph`, likeliest first; none if cuDNN has none. Each is named after
/// `prefix`, its engine and its knobs. They exceed the count if that takes in too few engines.
std::vector<Candidate> plans_for(const OperationGraph& graph, const PlanLimits& limits,
                                 const std::string& prefix, CudaStream& stream);

}  // namespace convolt::cuda
