#pragma once

#include <string_view>

namespace convolt {

/// What each target defines. It may throw the error that refuses a file, and nothing else.
void fuzz(std::string_view bytes);

/// Ends the run as a finding unless `holds`.
void require(bool holds, const char* promise);

}  // namespace convolt
