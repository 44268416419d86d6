#pragma once

#include "convolt/model.hpp"

namespace convolt::test {

/// A classifier of 10 classes for small images, put together at random from convolutions, batch
/// norms, activations, pools, dropout, residual blocks and concatenations.
Model random_model(int seed);

}  // namespace convolt::test
