#pragma once

#include <span>

#include "convolt/runs.hpp"

namespace convolt::html {

/// Charts of the loss and the accuracy by epoch, with a colour for each run.
std::string curves(std::span<const RunSummary> runs);

/// A short line in the colour of the run at this place.
std::string run_key(std::size_t place);

}  // namespace convolt::html
