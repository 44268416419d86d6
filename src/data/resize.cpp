#include "data/resize.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <span>
#include <vector>

#include "core/fail.hpp"
#include "data/transpose.hpp"
#include "ops/tensor/resample.hpp"

// The build targets every x86-64 processor, and SSE2 has no 32-bit vector multiply.
#if defined(__x86_64__) && !defined(__clang__)
#define CONVOLT_WIDE_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define CONVOLT_WIDE_VECTORS
#endif

namespace convolt {
namespace {

/// Weights are fixed-point numbers.
constexpr int fraction_bits = 22;
constexpr std::int32_t one_half = 1 << (fraction_bits - 1);

constexpr int vector_bytes = 32;
using Words = std::int32_t __attribute__((vector_size(vector_bytes)));

/// Along one axis: for each target pixel, the weights of a run of source pixels.
class Filter {
 public:
  Filter(int source_size, float from, float to, int target_size, Interpolation interpolation)
      : is_cubic_(interpolation == Interpolation::bicubic) {
    const double step = static_cast<double>(to - from) / target_size;
    for (int i = 0; i < target_size; ++i) {
      add_run(from + (i + 0.5) * step, std::max(step, 1.0), source_size);
    }
  }

  int size() const { return static_cast<int>(runs_.size()); }

  /// The source pixels that are read at all.
  int begin() const { return runs_.front().first; }
  int end() const { return runs_.back().first + runs_.back().count; }

  /// Where the run of target pixel `i` starts, counted from `begin`.
  int offset(int i) const { return runs_[i].first - begin(); }

  std::span<const std::int32_t> weights(int i) const {
    return {weights_.data() + runs_[i].weights, static_cast<std::size_t>(runs_[i].count)};
  }

 private:
  struct Run {
    int first;
    int count;
    std::size_t weights;
  };

  void add_run(double centre, double stretch, int source_size) {
    const double radius = (is_cubic_ ? 2 : 1) * stretch;
    // NOLINTBEGIN(bugprone-incorrect-roundings): this is how Pillow rounds.
    const int first = std::max(static_cast<int>(centre - radius + 0.5), 0);
    const int last = std::min(static_cast<int>(centre + radius + 0.5), source_size);
    // NOLINTEND(bugprone-incorrect-roundings)
    const double slope = 1 / stretch;
    const auto height = [&](int x) {
      const double distance = std::abs((x - centre + 0.5) * slope);
      return !is_cubic_     ? std::max(1 - distance, 0.0)
             : distance < 2 ? cubic_weight(distance, -0.5)
                            : 0;
    };
    double sum = 0;
    for (int x = first; x < last; ++x) sum += height(x);
    runs_.push_back({first, last - first, weights_.size()});
    for (int x = first; x < last; ++x)
      weights_.push_back(
          static_cast<std::int32_t>(std::lround(height(x) / sum * (1 << fraction_bits))));
  }

  bool is_cubic_;
  std::vector<Run> runs_;
  std::vector<std::int32_t> weights_;
};

/// The weighted sum of one column of bytes.
std::uint8_t blend_byte(const std::uint8_t* source, std::int64_t stride,
                        std::span<const std::int32_t> weights) {
  std::int32_t sum = one_half;
  for (std::size_t i = 0; i < weights.size(); ++i) sum += weights[i] * source[i * stride];
  return std::clamp(sum >> fraction_bits, 0, 255);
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
        *target++ =
            static_cast<std::uint16_t>(std::clamp<std::int64_t>(sum >> fraction_bits, 0, 65535));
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
