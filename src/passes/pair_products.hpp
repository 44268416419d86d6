#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// In an inference graph that has been fused, makes a `product_pair_op` wherever a 1 × 1
/// convolution or a linear layer narrows the large result of another. That is the end of one
/// bottleneck block and the start of the next, or both layers of a perceptron.
void pair_products(Graph& graph);

}  // namespace convolt
