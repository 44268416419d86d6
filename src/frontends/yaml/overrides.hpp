#pragma once

#include "frontends/yaml/syntax/node.hpp"

namespace convolt {

/// Applies KEY=VALUE to a model file's tree. KEY is a path with dots, in which a layer goes by its
/// name or its place in the list; VALUE is YAML, and an empty one removes the key. The new values
/// have the assignment as their place, so that a later error points at it.
void apply_override(yaml::Node& root, const std::string& assignment);

}  // namespace convolt
