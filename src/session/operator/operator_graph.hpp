#pragma once

#include "convolt/operator.hpp"
#include "ir/layer.hpp"
#include "runtime/backend.hpp"

namespace convolt {

/// An operator's forward and backward segments. Each operand is bound under its name, in the
/// caller's layout.
struct OperatorGraph {
  Graph graph;
  std::vector<OperandInfo> operands;
  std::vector<ValueId> values;  ///< By operand.
};

/// Reads an operator's text. Its layers take `inputs` tensors.
std::vector<Layer> operator_layers(std::string_view text, std::size_t inputs);

OperatorGraph operator_graph(const Backend& backend, std::span<const Layer> layers,
                             const std::vector<TensorSpec>& inputs, const OperatorOptions& options);

}  // namespace convolt
