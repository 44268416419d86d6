#pragma once

#include "convolt/recipe.hpp"
#include "convolt/types.hpp"

namespace convolt {

/// A network for colour that is given a grey input normalises it by the mean of the colours, and
/// swaps none.
void fit_channels(Normalization& normalization, const Shape& input);

}  // namespace convolt
