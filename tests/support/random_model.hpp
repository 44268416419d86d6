#pragma once

#include "convolt/model.hpp"

namespace convolt::test {

enum class Windows {
  plain,
  irregular,  ///< Also strides, pools that overlap and pad, and images that aren't square.
};

/// A classifier of 10 classes for small images, put together at random from convolutions, batch
/// norms, activations, pools, dropout, residual blocks and concatenations.
Model random_model(int seed, Windows windows = Windows::plain);

}  // namespace convolt::test
