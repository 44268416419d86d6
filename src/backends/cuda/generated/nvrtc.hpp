#pragma once

#include <string>

namespace convolt::cuda {

/// Compiles generated source for a GPU of this capability, such as 90, or finds it in the cache on
/// disk. It needs no GPU. The result is machine code, or PTX for a GPU that is newer than NVRTC.
///
/// NVRTC is loaded on the first call, since most networks don't need it. Throws
/// `ErrorCode::unavailable` if it isn't installed.
std::string compile_source(const std::string& source, int capability);

}  // namespace convolt::cuda
