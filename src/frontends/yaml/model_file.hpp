#pragma once

#include "convolt/model.hpp"
#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

/// Between a Model and the tree of its file.
struct ModelFile {
  static Model read(const yaml::Node& root, const std::string& origin);

  /// Layers, blocks, `data` and `train` keep the places that they were read from.
  static yaml::Node write(const Model& model);
};

}  // namespace convolt
