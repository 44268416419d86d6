#pragma once

#include <filesystem>

namespace convolt {

/// The folder of the models that come with the library, wherever the two have been moved together.
/// Empty if it isn't there.
std::filesystem::path shipped_models();

}  // namespace convolt
