#pragma once

#include "frontends/yaml/syntax/node.hpp"

namespace convolt::yaml {

/// Reads one YAML or JSON document, with its aliases and `<<` merges expanded. A fault, a duplicate
/// key or a document beyond the limits throws `ErrorCode::invalid_model`. If `start` has a line,
/// the values get theirs; if not, all of them get `start` as their place.
Node parse(const std::string& text, const Place& start);

}  // namespace convolt::yaml
