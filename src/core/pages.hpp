#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace convolt {

/// Gives the whole pages among these bytes back to the system. Those of a mapped file can be read
/// again; any others then hold zeros.
inline void discard_pages(const void* memory, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % page;
  if (bytes < skip + page) return;
  madvise(const_cast<char*>(static_cast<const char*>(memory)) + skip, (bytes - skip) / page * page,
          MADV_DONTNEED);
}

}  // namespace convolt
