#pragma once

#include <string_view>

#include "convolt/api.hpp"

namespace convolt {

/// That of the library in use: "MAJOR.MINOR.PATCH". docs/reference/compatibility.md says what later
/// ones keep.
CONVOLT_API std::string_view version();

}  // namespace convolt
