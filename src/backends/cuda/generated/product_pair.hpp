#pragma once

#include "backends/cuda/generated/plan.hpp"
#include "ops/nn/product_pair.hpp"

namespace convolt::cuda {

/// The most that a block of such a plan asks for: the weights and the biases.
inline constexpr std::size_t product_pair_shared_bytes = ProductPair::most_weight_bytes + (8 << 10);

/// For `product_pair_op`, on Ampere and later.
GeneratedPlan product_pair_plan(const Problem& problem, int multiprocessors);

}  // namespace convolt::cuda
