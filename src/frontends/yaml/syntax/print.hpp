#pragma once

#include "frontends/yaml/syntax/node.hpp"

namespace convolt::yaml {

/// A map as a document in the style of a hand-written model file: a line for each layer, and short
/// values between braces or brackets. Text that any YAML reader could take for something else is
/// quoted.
std::string print(const Node& map);

}  // namespace convolt::yaml
