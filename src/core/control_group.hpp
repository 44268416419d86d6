#pragma once

#include <cstdint>
#include <filesystem>

namespace convolt {

/// The cores' worth of time that the process's control group and those above it grant, rounded up;
/// 0 if there is no limit. `root` holds proc/ and sys/.
std::int64_t core_quota(const std::filesystem::path& root = "/");

/// Likewise, the bytes of memory.
std::int64_t memory_quota(const std::filesystem::path& root = "/");

}  // namespace convolt
