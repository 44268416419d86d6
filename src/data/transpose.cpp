#include "data/transpose.hpp"

#include <algorithm>
#include <cstring>

namespace convolt {
namespace {

constexpr int side = 16;
using Row = std::uint8_t __attribute__((vector_size(side)));

/// Interleaving the upper rows with the lower ones rotates each byte's 8-bit place (row, column)
/// by one bit, so four rounds swap its halves.
void transpose_block(const std::uint8_t* source, std::int64_t source_stride, std::uint8_t* target,
                     std::int64_t target_stride) {
  Row rows[2][side];
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) std::memcpy(&rows[0][i], source + i * source_stride, side);
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
    const Row* from = rows[round % 2];
    Row* to = rows[1 - round % 2];
#pragma GCC unroll 8
    for (int i = 0; i < side / 2; ++i) {
      const Row a = from[i];
      const Row b = from[i + side / 2];
      to[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19,  //
                                          4, 20, 5, 21, 6, 22, 7, 23);
      to[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27,  //
                                              12, 28, 13, 29, 14, 30, 15, 31);
    }
  }
#pragma GCC unroll 16
  for (int i = 0; i < side; ++i) std::memcpy(target + i * target_stride, &rows[0][i], side);
}

}  // namespace

void transpose_bytes(const std::uint8_t* source, std::int64_t source_stride, std::int64_t rows,
                     std::int64_t columns, std::uint8_t* target, std::int64_t target_stride) {
  if (rows < side || columns < side) {
    for (std::int64_t r = 0; r < rows; ++r) {
      for (std::int64_t c = 0; c < columns; ++c) {
        target[c * target_stride + r] = source[r * source_stride + c];
      }
    }
    return;
  }
  // The last block on each axis overlaps the one before it.
  for (std::int64_t row = 0; row < rows; row += side) {
    for (std::int64_t column = 0; column < columns; column += side) {
      const std::int64_t r = std::min(row, rows - side);
      const std::int64_t c = std::min(column, columns - side);
      transpose_block(source + r * source_stride + c, source_stride, target + c * target_stride + r,
                      target_stride);
    }
  }
}

}  // namespace convolt
