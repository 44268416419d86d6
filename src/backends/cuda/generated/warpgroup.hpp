#pragma once

#include <string>

#include "convolt/types.hpp"

namespace convolt::cuda {

/// The product that a team of four warps starts together: 64 × 16 by 16 × `columns`. A factor is
/// transposed unless the terms of a sum are neighbours in it.
struct WarpgroupProduct {
  DType dtype;
  int64_t columns;
  bool transposed_a, transposed_b;
};

/// `start_product` for that product, and the other intrinsics that only Hopper has.
std::string warpgroup_intrinsics(const WarpgroupProduct& product);

}  // namespace convolt::cuda
