#pragma once

#include <map>
#include "ir/onnx_graph.hpp"

namespace convolt {

/// An input or an output, whose first axis is a batch of any size.
struct OnnxPort {
  std::string name;
  DType dtype;  ///< Floats become float32, and integers int64.
  Shape shape;  ///< Of one example.
};

/// The bytes of an ONNX file. Throws `ErrorCode::invalid_model` if they are 2 GiB or more.
std::string serialize_onnx(const OnnxGraph& graph, const std::vector<OnnxPort>& inputs,
                           const std::vector<OnnxPort>& outputs,
                           const std::map<std::string, std::string>& metadata);

}  // namespace convolt
