#pragma once

#include <cstdint>

namespace convolt {

/// Writes the transpose of a matrix of bytes. A stride is the distance from one row to the next.
void transpose_bytes(const std::uint8_t* source, std::int64_t source_stride, std::int64_t rows,
                     std::int64_t columns, std::uint8_t* target, std::int64_t target_stride);

}  // namespace convolt
