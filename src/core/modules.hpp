#pragma once

#include <filesystem>
#include <string>

namespace convolt {

/// Looks for a part that is loaded on demand: beside the file that holds this code, and in the lib
/// folder next to a program's bin. Empty if it is in neither.
std::filesystem::path find_module(const std::string& name);

}  // namespace convolt
