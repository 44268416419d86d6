#pragma once

#include "convolt/model.hpp"

// The networks that are made of inverted residual blocks, with the parameter names of timm's. Their
// channels are multiplied by `width`, and their blocks in each stage by `depth`.

namespace convolt {

/// Sandler et al., 2018.
Model mobilenet_v2(double width);

/// Howard et al., 2019.
Model mobilenet_v3_small(double width);
Model mobilenet_v3_large(double width);

/// Tan and Le, 2019.
Model efficientnet(double width, double depth);

}  // namespace convolt
