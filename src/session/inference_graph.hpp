#pragma once

#include "objective/batch_loader.hpp"
#include "objective/metrics.hpp"
#include "passes/fusion.hpp"

namespace convolt {

namespace binding {

/// Float32, channels first.
inline std::string output(std::size_t port = 0) { return "output:" + std::to_string(port); }

}  // namespace binding

/// What graphs are made for.
struct Target {
  DType dtype = DType::f32;  ///< That the network computes in.
  std::vector<Fusion> fusions;
};

/// Segments: setup, forward. It takes examples of these types as the Module's inputs, and gives
/// `values` as its outputs, with a row for each view of each example; or their summary, if there
/// are `metrics` that make one.
Graph inference_graph(const Module& module, const Target& target, const Types& examples,
                      const ValueIds& values, const TestAugmentation& views = {},
                      const Metrics* metrics = nullptr);

/// Adds a node that copies `value` to float32, channels first, under `binding`.
void expose(Graph& graph, ValueId value, const std::string& binding, Segment segment);

inline TensorType for_host(const TensorType& type) {
  return {DType::f32, type.shape, Layout::channels_first};
}

}  // namespace convolt
