#pragma once

#include "frontends/onnx/import/call.hpp"

namespace convolt::onnx {

/// Applies the rule of each node that the graph's outputs need, and returns those outputs. The
/// inputs are in the scope already.
///
/// It goes on past a node that can't be imported, and then throws one error that lists all such.
OperandList translate(Translation& translation, const GraphProto& graph);

}  // namespace convolt::onnx
