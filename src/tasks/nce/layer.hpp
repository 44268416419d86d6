#pragma once

#include "ir/attrs.hpp"

namespace convolt {

/// What the layer `nce`, which is a linear one in inference, tells its objective.
struct NceSettings {
  std::int64_t samples = 0;
  bool shared = true;
  double z = 1;
  std::int64_t site = 0;
};
CONVOLT_ATTRIBUTE(NceSettings, samples, shared, z, site)

}  // namespace convolt
