#pragma once

#include <string>
#include <vector>

#include "convolt/model.hpp"

namespace convolt {

/// Each key whose value differs, as in "train.lr was 0.1, and is 0.2 now".
std::vector<std::string> list_changes(const Model& before, const Model& now);

}  // namespace convolt
