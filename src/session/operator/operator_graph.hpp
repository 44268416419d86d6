#pragma once

#include "convolt/operator.hpp"
#include "ir/layer.hpp"
#include "ir/module.hpp"
#include "runtime/backend.hpp"

namespace convolt {

/// An operator's forward and backward segments. Each operand is bound under its name, in the
/// caller's layout.
struct OperatorGraph {
  Graph graph;
  std::vector<OperandInfo> operands;
  std::vector<ValueId> values;  ///< By operand.
};

/// Reads an operator's text, for these inputs.
std::shared_ptr<const Module> operator_module(std::string_view text,
                                              const std::vector<TensorSpec>& specs);

/// That of one layer, whose keys that are left out have their defaults.
std::shared_ptr<const Module> layer_module(const LayerDef& def, Keys keys,
                                           const std::vector<Shape>& inputs);

OperatorGraph operator_graph(const Backend& backend, const Module& module,
                             const std::vector<TensorSpec>& inputs, const OperatorOptions& options);

}  // namespace convolt
