#pragma once

#include "convolt/recipe.hpp"
#include "ir/module.hpp"

namespace convolt {

/// As `formula_op`, but its output has at least 32 bits, since targets or boxes in their
/// own units may be too large or too fine for 16 bits.
extern const OpDef rescale_op;

/// Lets the Module's last layer end in that operator. The scale has a value for each channel of its
/// only output.
void rescale_output(Module& module, const TargetScale& scale);

}  // namespace convolt
