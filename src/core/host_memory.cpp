#include "core/host_memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "core/control_group.hpp"
#include "core/fail.hpp"
#include "core/text.hpp"

namespace convolt {
namespace {

std::atomic<std::int64_t> bytes_held = 0;

std::int64_t find_usable_bytes() {
  const std::int64_t bytes = std::int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  const std::int64_t quota = memory_quota();
  return quota > 0 ? std::min(bytes, quota) : bytes;
}

}  // namespace

std::shared_ptr<std::byte> allocate_host(std::size_t bytes) {
  constexpr std::size_t alignment = 64;
  const auto size = static_cast<std::int64_t>(bytes);
  const std::int64_t held = bytes_held;
  if (size < 0 || size >= host_memory_bytes() - held) {
    fail(ErrorCode::out_of_memory,
         "out of memory: {} were asked for, beside {} in use, and the machine or container has {}",
         format_bytes(size), format_bytes(held), format_bytes(host_memory_bytes()));
  }
  // calloc leaves large blocks untouched until they are used, which aligned_alloc and memset can't.
  void* block = std::calloc(bytes + alignment, 1);
  if (block == nullptr) {
    fail(ErrorCode::out_of_memory, "out of memory: the system refused {}, beside {} in use",
         format_bytes(size), format_bytes(held));
  }
  bytes_held += size;
  const std::size_t skip = alignment - reinterpret_cast<std::uintptr_t>(block) % alignment;
  return {static_cast<std::byte*>(block) + skip, [block, size](std::byte*) {
            std::free(block);
            bytes_held -= size;
          }};
}

std::int64_t host_memory_bytes() {
  static const std::int64_t bytes = find_usable_bytes();
  return bytes;
}

}  // namespace convolt
