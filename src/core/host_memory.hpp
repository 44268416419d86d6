#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace convolt {

/// Zeroed memory, aligned to 64 bytes. Throws `ErrorCode::out_of_memory`, also for a size that the
/// system would grant but could never back beside the blocks that are alive.
std::shared_ptr<std::byte> allocate_host(std::size_t bytes);

/// The machine's physical memory, or the container's limit if that is less.
std::int64_t host_memory_bytes();

}  // namespace convolt
