#pragma once

#include "convolt/evaluation.hpp"

namespace convolt {

/// Throws whatever `evaluate` would throw for these examples, and compiles its programs.
void prepare_to_score(Network& network, const Examples& examples);

}  // namespace convolt
