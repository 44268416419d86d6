#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace convolt {

/// For the whole pages among these bytes. It is only advice, so a failure doesn't matter.
inline void advise_pages(const void* memory, std::size_t bytes, int advice,
                         std::size_t page = sysconf(_SC_PAGESIZE)) {
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(memory) % page;
  if (bytes < skip + page) return;
  madvise(const_cast<char*>(static_cast<const char*>(memory)) + skip, (bytes - skip) / page * page,
          advice);
}

/// Gives them back to the system. Those of a mapped file can be read again; any others then hold
/// zeros.
inline void discard_pages(const void* memory, std::size_t bytes) {
  advise_pages(memory, bytes, MADV_DONTNEED);
}

/// For fresh memory that is about to be filled: one call is cheaper than a fault for each page.
inline void claim_pages(void* memory, std::size_t bytes) {
  constexpr int populate_for_writing = 23;  // Older headers lack its name.
  if (bytes >= 128 << 10) advise_pages(memory, bytes, populate_for_writing);
}

}  // namespace convolt
