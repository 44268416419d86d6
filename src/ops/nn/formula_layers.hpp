#pragma once

#include "ir/formula_builder.hpp"

// The formulas of some layers, for the front ends that meet them under other names.

namespace convolt {

Term hardswish(Term x);
Term mish(Term x);
Term gelu_by_tanh(Term x);

/// With a mean of 0 and a variance of 1 over the channels.
Term standardized(Term x, double eps);

}  // namespace convolt
