#pragma once

#include <limits>

#include "core/portable.hpp"

// The whole-number arithmetic by which the host and the devices alike prepare pixels of 8 or 16
// bits.

namespace convolt::pixel {

template <class Sample>
inline constexpr uint32_t white = std::numeric_limits<Sample>::max();

template <class To, class From>
CONVOLT_HOST_DEVICE To rescaled(uint32_t sample) {
  if constexpr (sizeof(To) == sizeof(From)) return static_cast<To>(sample);
  return static_cast<To>((sample * white<To> + white<From> / 2) / white<From>);
}

/// 0.299, 0.587 and 0.114, rounded as Pillow rounds them.
CONVOLT_HOST_DEVICE inline uint32_t luma(uint32_t red, uint32_t green, uint32_t blue) {
  return (19595U * red + 38470U * green + 7471U * blue + 0x8000) >> 16;
}

/// A sample over an 8-bit background.
template <class Sample>
CONVOLT_HOST_DEVICE Sample over(uint32_t sample, uint32_t alpha, uint8_t background) {
  const uint32_t behind = rescaled<Sample, uint8_t>(background);
  const uint32_t sum = sample * alpha + behind * (white<Sample> - alpha);
  return static_cast<Sample>((sum + white<Sample> / 2) / white<Sample>);
}

/// The weights of a resizing filter are fixed-point numbers, and a sum of products starts at a
/// half.
inline constexpr int fraction_bits = 22;
inline constexpr int32_t one_half = 1 << (fraction_bits - 1);

template <class Sample, class Sum>
CONVOLT_HOST_DEVICE Sample from_sum(Sum sum) {
  constexpr auto most = static_cast<Sum>(white<Sample>);
  sum >>= fraction_bits;
  return static_cast<Sample>(sum < 0 ? 0 : sum > most ? most : sum);
}

/// The source pixels that a filter blends into one target pixel.
struct FilterRun {
  int32_t first;
  int32_t count;
  int32_t weights;  ///< Where theirs start among all of the filter's.
};

}  // namespace convolt::pixel
