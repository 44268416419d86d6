#include "core/host_memory.hpp"

#include <unistd.h>

#include <cstdlib>

#include "core/fail.hpp"
#include "core/text.hpp"

namespace convolt {

std::shared_ptr<std::byte> allocate_host(std::size_t bytes) {
  constexpr std::size_t alignment = 64;
  // calloc leaves large blocks untouched until they are used, which aligned_alloc and memset can't.
  const bool fits = bytes < static_cast<std::size_t>(host_memory_bytes());
  void* block = fits ? std::calloc(bytes + alignment, 1) : nullptr;
  if (block == nullptr) {
    fail(ErrorCode::out_of_memory, "out of memory: {} were asked for, and the machine has {}",
         format_bytes(static_cast<std::int64_t>(bytes)), format_bytes(host_memory_bytes()));
  }
  const std::size_t skip = alignment - reinterpret_cast<std::uintptr_t>(block) % alignment;
  return {static_cast<std::byte*>(block) + skip, [block](std::byte*) { std::free(block); }};
}

std::int64_t host_memory_bytes() {
  static const std::int64_t bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return bytes;
}

}  // namespace convolt
