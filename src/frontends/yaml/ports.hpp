#pragma once

#include "convolt/types.hpp"
#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

// The sections `inputs` and `outputs` of a model file.

struct NamedInput {
  std::string name;
  Shape shape;  ///< Empty for a lone `input`, whose shape the model keeps.
  yaml::Place place;
};

/// A null section gives a single one, called "input".
std::vector<NamedInput> read_inputs(const yaml::Node& section);

/// Each entry has an output's name as its key, and that of a layer as its text. A null section has
/// none.
std::vector<yaml::Node> read_outputs(const yaml::Node& section);

}  // namespace convolt
