#pragma once

#include <map>

#include "convolt/device.hpp"
#include "convolt/tensor.hpp"
#include "ir/graph.hpp"

// The forward and backward passes of a few layers, with every operand in the test's hands.

namespace convolt::test {

struct GraphOptions {
  DType dtype = DType::f32;
  /// Whether that pays or not: norms through the convolutions before them that don't narrow, and
  /// the other norms' gradients with those of the convolutions after them.
  bool folds = false;
  bool recomputes = false;
  std::string frozen;  ///< No binding that ends so gets a gradient. The input's is "x".
  bool expands_attention = false;
  bool pads = false;                ///< Every product, whether that pays or not.
  bool joins = false;               ///< Formulas, and norms as formulas.
  bool merges_activations = false;  ///< Their gradients, into tiny data gradients.
};

/// Fused as on a GPU. `layers` is the inside of a model file's list. The bindings "x" and "dy" go
/// in beside the parameters, and "y" and "dx" come out beside their gradients.
Graph training_graph(const std::string& layers, const Shape& input, const GraphOptions& options);

/// By binding.
using Tensors = std::map<std::string, Tensor>;

/// Whatever the graph reads, uniform in [-1, 1). Variances and the weights of norms are near 1.
Tensors random_inputs(const Graph& graph, int seed);

/// Runs it as a program. Returns whatever it writes, in float64.
Tensors run_graph(const Device& device, const Graph& graph, const Tensors& inputs);

}  // namespace convolt::test
