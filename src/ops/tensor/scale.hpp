#pragma once

#include "ir/layer.hpp"

namespace convolt {

struct ScaleSettings {
  double factor = 1;
};
CONVOLT_ATTRIBUTE(ScaleSettings, factor)

/// (x) -> x times the factor. It is its own gradient.
extern const OpDef scale_op;

}  // namespace convolt
