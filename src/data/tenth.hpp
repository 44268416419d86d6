#pragma once

#include <string>

#include "data/provenance.hpp"
#include "data/rows.hpp"

namespace convolt {

/// The examples from which a test split is drawn.
struct HoldOutPool {
  const std::vector<int>& labels;
  /// An example's random key follows from its name, or without any from its index. So when named
  /// examples come or go, the others stay where they were, but for those at the edge of the tenth.
  const std::vector<std::string>& names;
  std::span<const Digest> digests;  ///< If there are any, equal examples stay together.
  std::vector<bool> barred;         ///< If there are any, those that must not be drawn.
};

/// A tenth of `count`, but at least 1.
inline std::int64_t tenth_of(std::int64_t count) {
  return std::max<std::int64_t>((count + 5) / 10, 1);
}

/// The places, in order, of at most `wanted` examples drawn by `seed`, or of a single group of
/// equal ones if all are larger than that. No class loses its last example, so there may be none.
Indices draw(const HoldOutPool& pool, std::int64_t wanted, std::uint64_t seed);

}  // namespace convolt
