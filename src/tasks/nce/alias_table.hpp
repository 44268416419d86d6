#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace convolt {

/// Draws from a distribution in constant time (Walker, 1977): a uniform class, or else its alias.
struct AliasTable {
  std::vector<float> keep;
  std::vector<std::int32_t> alias;
  std::vector<float> log_share;

  /// The counts are positive and finite.
  static AliasTable of(std::span<const float> counts);
};

}  // namespace convolt
