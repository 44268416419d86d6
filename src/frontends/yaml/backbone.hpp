#pragma once

#include "convolt/model.hpp"
#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

/// The part of a model that reads a backbone, as it is written. Its layers name the backbone's
/// feature maps in `from` as stride2, stride4 and so on to stride32.
struct BackboneReader {
  yaml::Node blocks;
  yaml::Node layers;
  yaml::Node outputs;
  std::vector<ParameterGroup> groups;
  Shape own_input;  ///< The file's `input`.
  Shape input;      ///< Its `backbone_input`, which takes the place of that. It may be empty.
};

/// Reads a model file that has the key `backbone`. The result is an ordinary model, whose layers
/// start with the backbone's.
Model read_on_backbone(yaml::Node root, const std::string& origin);

}  // namespace convolt
