#pragma once

#include "frontends/onnx/import/input_shapes.hpp"
#include "ir/module.hpp"

namespace convolt::onnx {

struct Imported {
  Module module;
  std::string training_node;  ///< The first one that the file has in training mode, if any.
};

/// The Module computes one run of the graph for each example. That run has a batch of 1 if the file
/// has, or if it can be proved that the graph keeps examples apart. Otherwise the inputs have no
/// batch, and the Module's one example is their whole arrays.
///
/// Throws `ErrorCode::invalid_model`. `origin` is what the layers call the file.
Imported import_graph(const ModelProto& model, const InputSizes& sizes, const std::string& origin);

}  // namespace convolt::onnx
