#pragma once

#include "objective/batch_loader.hpp"
#include "objective/postprocessing.hpp"
#include "passes/fusion.hpp"

namespace convolt {

namespace binding {

/// Float32, channels first.
inline std::string output(std::size_t port = 0) { return "output:" + std::to_string(port); }

inline constexpr const char* frame = ":frame";  ///< A `FramePlan`.

}  // namespace binding

/// What graphs are made for.
struct Target {
  DType dtype = DType::f32;  ///< That the network computes in.
  std::vector<Rewrite> rewrites;
};

/// What an inference program does before and after the network.
struct Pipeline {
  TestAugmentation views;
  Postprocessing postprocessing;
  bool fits_frame = false;  ///< It makes its one example from `binding::frame`.
};

/// Segments: setup, forward. It takes examples of these types as the Module's inputs, and gives
/// `values` as its outputs, with a row for each view of each example.
Graph inference_graph(const Module& module, const Target& target, const Types& examples,
                      const ValueIds& values, const Pipeline& pipeline = {});

/// Adds a node that copies `value` to float32, channels first, under `binding`.
void expose(Graph& graph, ValueId value, const std::string& binding, Segment segment);

inline TensorType for_host(const TensorType& type) {
  return {DType::f32, type.shape, Layout::channels_first};
}

}  // namespace convolt
