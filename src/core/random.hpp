#pragma once

#include "core/portable.hpp"

namespace convolt {

/// 128 random bits.
struct RandomBits {
  uint32_t word[4];

  /// One of eight 16-bit parts.
  CONVOLT_HOST_DEVICE uint32_t half_word(int i) const {
    return (word[i / 2] >> (16 * (i % 2))) & 0xFFFFU;
  }
};

/// Philox4x32-10 (Salmon et al., 2011): random bits as a pure function of a key and a counter.
CONVOLT_HOST_DEVICE inline RandomBits philox(uint64_t key, RandomBits counter) {
  auto k0 = static_cast<uint32_t>(key);
  auto k1 = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round, k0 += 0x9E3779B9U, k1 += 0xBB67AE85U) {
    const uint64_t p = uint64_t{0xD2511F53U} * counter.word[0];
    const uint64_t q = uint64_t{0xCD9E8D57U} * counter.word[2];
    counter = {{static_cast<uint32_t>(q >> 32) ^ counter.word[1] ^ k0, static_cast<uint32_t>(q),
                static_cast<uint32_t>(p >> 32) ^ counter.word[3] ^ k1, static_cast<uint32_t>(p)}};
  }
  return counter;
}

/// What random numbers are drawn for. No two uses share any. The values are part of the results
/// that a seed stands for, so new uses go at the end.
enum class RandomUse : uint32_t {
  initialization,
  shuffle,
  hold_out,
  augmentation,
  dropout,
  filler
};

/// An endless table of random bits, the same on every device. `site` tells apart the places with
/// one use (a layer, a parameter), and `draw` the times (a step, an epoch).
class Random {
 public:
  CONVOLT_HOST_DEVICE Random(uint64_t seed, RandomUse use, uint32_t site = 0, uint64_t draw = 0)
      : key_(seed + (draw >> 32) * 0x9E3779B97F4A7C15ULL),
        site_(static_cast<uint32_t>(use) << 24 | site),
        draw_(static_cast<uint32_t>(draw)) {}

  CONVOLT_HOST_DEVICE RandomBits at(uint64_t index) const {
    return philox(
        key_, {{static_cast<uint32_t>(index), static_cast<uint32_t>(index >> 32), draw_, site_}});
  }

 private:
  uint64_t key_;
  uint32_t site_;
  uint32_t draw_;
};

/// Uniform in [0, 1).
CONVOLT_HOST_DEVICE inline float unit_interval(uint32_t word) {
  return static_cast<float>(word >> 8) * 0x1p-24F;
}

/// Uniform in [0, count), to within count / 2^32.
CONVOLT_HOST_DEVICE inline uint32_t below(uint32_t count, uint32_t word) {
  return static_cast<uint32_t>(uint64_t{word} * count >> 32);
}

}  // namespace convolt
