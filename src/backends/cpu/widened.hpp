#pragma once

#include "backends/cpu/team.hpp"
#include "runtime/kernel.hpp"

// The CPU computes in float32. A problem with 16-bit operands gets the kernel of its float32 twin,
// between conversions, so its results are rounded once, as a GPU's are.

namespace convolt::cpu {

/// The problem with float32 in the place of f16 and bf16.
Problem widened(Problem problem);

/// A kernel for `problem` from one for its `widened` form.
Kernel between_conversions(const Problem& problem, const Kernel& wide, Team team);

}  // namespace convolt::cpu
