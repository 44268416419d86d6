#pragma once

#include <functional>
#include <string>

#include "convolt/tensor.hpp"
#include "ir/graph.hpp"

namespace convolt {

/// Nodes that follow a network in its program, so that less has to come back from the device.
struct Postprocessing {
  /// Tells its programs from all others. Empty if the network's values come back as they are.
  std::string name;
  /// Turns a batch's values into those that come back, which have a row for each example.
  std::function<ValueIds(Graph& graph, const ValueIds& values)> add_nodes;
  /// What else those nodes read, by binding, with a row for each example.
  NamedTensors fields;
};

}  // namespace convolt
