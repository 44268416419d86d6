#include "data/resize.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "data/filter.hpp"
#include "data/transpose.hpp"

// The build targets every x86-64 processor, and SSE2 has no 32-bit vector multiply.
#if defined(__x86_64__) && !defined(__clang__)
#define CONVOLT_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define CONVOLT_WIDE_VECTORS
#endif

namespace convolt {
namespace {

using pixel::fraction_bits;
using pixel::one_half;

constexpr int vector_bytes = 32;
using Words = std::int32_t __attribute__((vector_size(vector_bytes)));

/// The weighted sum of one column of bytes.
std::uint8_t blend_byte(const std::uint8_t* source, std::int64_t stride,
                        std::span<const std::int32_t> weights) {
  std::int32_t sum = one_half;
  for (std::size_t i = 0; i < weights.size(); ++i) sum += weights[i] * source[i * stride];
  return pixel::from_sum<std::uint8_t>(sum);
}

/// The same for 32 columns. Each byte of a word has a sum of its own, so nothing is shuffled.
[[gnu::always_inline]] inline void blend_vector(const std::uint8_t* source, std::int64_t stride,
                                                std::span<const std::int32_t> weights,
                                                std::uint8_t* target) {
  const Words start = Words{} + one_half;
  Words sums[4] = {start, start, start, start};
  Words words;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    std::memcpy(&words, source + i * stride, vector_bytes);
#pragma GCC unroll 4
    for (int byte = 0; byte < 4; ++byte) sums[byte] += (words >> 8 * byte & 255) * weights[i];
  }
  words = Words{};
#pragma GCC unroll 4
  for (int byte = 0; byte < 4; ++byte) {
    const Words value = sums[byte] >> fraction_bits;
    words |= (value > 255 ? 255 : value < 0 ? 0 : value) << 8 * byte;
  }
  std::memcpy(target, &words, vector_bytes);
}

/// Filters down the columns of a dense matrix, `width` bytes wide, from the filter's first row on.
CONVOLT_WIDE_VECTORS void filter_columns(const std::uint8_t* source, std::int64_t width,
                                         const Filter& filter, std::uint8_t* target) {
  for (int y = 0; y < filter.size(); ++y, target += width) {
    const std::uint8_t* first = source + filter.offset(y) * width;
    const std::span<const std::int32_t> weights = filter.weights(y);
    if (width < vector_bytes) {
      for (std::int64_t x = 0; x < width; ++x) target[x] = blend_byte(first + x, width, weights);
      continue;
    }
    for (std::int64_t next = 0; next < width; next += vector_bytes) {
      const std::int64_t x = std::min(next, width - vector_bytes);
      blend_vector(first + x, width, weights, target + x);
    }
  }
}

/// Filters along the rows. Strips of rows are turned on their side, which makes this
/// `filter_columns` too, with full vectors whatever the number of channels.
void filter_rows(ImageView source, const Filter& filter, std::uint8_t* target) {
  const int channels = source.size.channels;
  const std::int64_t stride = source.size.row_bytes();
  const std::int64_t bytes_in = std::int64_t{filter.end() - filter.begin()} * channels;
  const std::int64_t bytes_out = std::int64_t{filter.size()} * channels;
  const int strip = std::min(vector_bytes, source.size.height);
  const auto turned = std::make_unique_for_overwrite<std::uint8_t[]>(bytes_in * strip);
  const auto filtered = std::make_unique_for_overwrite<std::uint8_t[]>(bytes_out * strip);
  for (int next = 0; next < source.size.height; next += strip) {
    const int y = std::min(next, source.size.height - strip);
    const std::uint8_t* corner = source.pixels + y * stride + filter.begin() * channels;
    transpose_bytes(corner, stride, strip, bytes_in, turned.get(), strip);
    filter_columns(turned.get(), strip * channels, filter, filtered.get());
    transpose_bytes(filtered.get(), strip, bytes_out, strip, target + y * bytes_out, bytes_out);
  }
}

/// Filters the middle axis of `outer` × `length` × `inner` samples of 16 bits, from the filter's
/// first place on.
void filter_wide(const std::uint16_t* source, std::int64_t outer, std::int64_t length,
                 std::int64_t inner, const Filter& filter, std::uint16_t* target) {
  for (; outer > 0; --outer, source += length * inner) {
    for (int i = 0; i < filter.size(); ++i) {
      const std::uint16_t* first = source + filter.offset(i) * inner;
      const std::span<const std::int32_t> weights = filter.weights(i);
      for (std::int64_t x = 0; x < inner; ++x) {
        std::int64_t sum = one_half;
        for (std::size_t tap = 0; tap < weights.size(); ++tap) {
          sum += std::int64_t{weights[tap]} * first[tap * inner + x];
        }
        *target++ = pixel::from_sum<std::uint16_t>(sum);
      }
    }
  }
}

void resize_wide(ImageView rows, const Filter& across, const Filter& down, std::uint8_t* target) {
  const ImageSize size = rows.size;
  const std::int64_t row_samples = std::int64_t{across.size()} * size.channels;
  std::vector<std::uint16_t> between(row_samples * size.height);
  filter_wide(reinterpret_cast<const std::uint16_t*>(rows.pixels) + across.begin() * size.channels,
              size.height, size.width, size.channels, across, between.data());
  filter_wide(between.data(), 1, size.height, row_samples, down,
              reinterpret_cast<std::uint16_t*>(target));
}

void check_box(SourceBox box, ImageSize size) {
  const SourceBox whole = SourceBox::whole(size);
  if (box.left >= 0 && box.left < box.right && box.right <= whole.right && box.top >= 0 &&
      box.top < box.bottom && box.bottom <= whole.bottom) {
    return;
  }
  fail(ErrorCode::invalid_argument, "the box ({}, {}) to ({}, {}) isn't within an image of {}x{}",
       box.left, box.top, box.right, box.bottom, size.width, size.height);
}

}  // namespace

void resize(ImageView source, SourceBox box, int width, int height, std::uint8_t* target,
            Interpolation interpolation) {
  const ImageSize size = source.size;
  check_box(box, size);
  if (box == SourceBox::whole(size) && width == size.width && height == size.height) {
    std::memcpy(target, source.pixels, size.bytes());
    return;
  }
  const Filter across(size.width, box.left, box.right, width, interpolation);
  const Filter down(size.height, box.top, box.bottom, height, interpolation);
  const ImageView rows{source.pixels + down.begin() * size.row_bytes(),
                       {size.width, down.end() - down.begin(), size.channels, size.sample_bytes}};
  if (size.sample_bytes == 2) return resize_wide(rows, across, down, target);
  const ImageSize between{width, rows.size.height, size.channels};
  const auto pixels = std::make_unique_for_overwrite<std::uint8_t[]>(between.bytes());
  filter_rows(rows, across, pixels.get());
  filter_columns(pixels.get(), between.row_bytes(), down, target);
}

}  // namespace convolt
