#pragma once

#include <string>
#include <vector>

#include "convolt/network.hpp"

namespace convolt::cli {

/// A line for each thing in a network's model that is allowed, but probably not what was meant.
/// None can be an error: `--set train.optimizer=adamw` has to work on a model that has a momentum.
std::vector<std::string> advice_on(const Network& network);

}  // namespace convolt::cli
