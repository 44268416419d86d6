#pragma once

#include <vector>

#include "convolt/tensor.hpp"
#include "core/random.hpp"

namespace convolt {

/// The numbers 0 to count - 1 in random order.
std::vector<int32_t> permutation(int64_t count, const Random& random);

/// A float32 tensor, channels first, uniform in [low, high).
Tensor uniform(const Shape& shape, float low, float high, const Random& random);

}  // namespace convolt
