#pragma once

#include "convolt/dataset.hpp"

namespace convolt {

/// Tells one split from another, wherever it lies and whether or not it is streamed.
struct Fingerprint {
  std::int64_t count = 0;
  std::uint32_t labels = 0;
  /// Of all values of an array. Of files: all their names, and the bytes of an evenly spaced 256.
  std::uint32_t inputs = 0;
  std::uint32_t pixels = 0;  ///< Of what all files decode to. Format version 1 lacks it.

  static Fingerprint of(const Examples& examples);
};

}  // namespace convolt
