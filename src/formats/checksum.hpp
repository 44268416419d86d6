#pragma once

#include <cstdint>
#include <string_view>

namespace convolt {

/// Gzip's CRC-32 of `bytes`, or of them and those before them whose checksum is `so_far`.
std::uint32_t checksum(std::string_view bytes, std::uint32_t so_far = 0);

/// The CRC-32 and the Adler-32 of `bytes` side by side, which tell millions of contents apart.
std::uint64_t wide_checksum(std::string_view bytes, std::uint32_t seed = 0);

}  // namespace convolt
