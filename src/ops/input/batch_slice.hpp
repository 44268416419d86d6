#pragma once

#include "ir/attrs.hpp"

namespace convolt {

/// Where a rank's examples lie in the batch that all ranks share. A node whose result depends on
/// that is given this attribute as it stands here, and `distribute` fills it in.
struct BatchSlice {
  std::int64_t first = 0;
  std::int64_t others = 0;  ///< How many examples of the batch aren't this rank's.
};
CONVOLT_ATTRIBUTE(BatchSlice, first, others)

}  // namespace convolt
