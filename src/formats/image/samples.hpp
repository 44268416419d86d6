#pragma once

#include <cstdint>
#include <span>

#include "formats/image/image.hpp"

// For decoders that fill images of either depth.
namespace convolt {

/// The `sample_bytes` that keep samples of so many bits.
constexpr int sample_bytes_for(int bits) { return bits > 8 ? 2 : 1; }

/// Calls `action` with all samples of `image`, as a span of `std::uint8_t` or `std::uint16_t`.
template <class Action>
void with_samples(Image& image, const Action& action) {
  const std::span<std::uint8_t> bytes = image.pixels();
  if (image.size().sample_bytes == 1) {
    action(bytes);
  } else {
    action(std::span(reinterpret_cast<std::uint16_t*>(bytes.data()), bytes.size() / 2));
  }
}

}  // namespace convolt
