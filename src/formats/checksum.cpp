#include "formats/checksum.hpp"

#define ZLIB_CONST  // For the files that are compiled together with this one.
#include <zlib.h>

#include "formats/bytes.hpp"

namespace convolt {

std::uint32_t checksum(std::string_view bytes, std::uint32_t so_far) {
  // A null pointer would ask zlib for the initial value.
  return bytes.empty() ? so_far : crc32_z(so_far, unsigned_data(bytes), bytes.size());
}

std::uint64_t wide_checksum(std::string_view bytes, std::uint32_t seed) {
  return std::uint64_t{checksum(bytes, seed)} << 32 |
         adler32_z(1, unsigned_data(bytes), bytes.size());
}

}  // namespace convolt
