#pragma once

#include "frontends/yaml/syntax/node.hpp"

namespace convolt::yaml {

/// `text` as yaml-cpp can take it. Throws `ErrorCode::invalid_model` for faults that it would
/// complain of without naming the cause, and for text that would cost it too much memory.
std::string prepare_text(const std::string& text, const Place& start);

}  // namespace convolt::yaml
