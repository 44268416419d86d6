#pragma once

#include "convolt/model.hpp"

namespace convolt::test {

enum class Family {
  plain,
  irregular,  ///< Also strides, pools that overlap and pad, and images that aren't square.
  modern,     ///< Layer norms, attention, gates and smooth activations, after one convolution.
  cropped,    ///< The same, but the head reads only some of the lines or columns.
};

/// A classifier of 10 classes for small images, put together at random from convolutions, batch
/// norms, activations, pools, dropout, residual blocks and concatenations.
Model random_model(int seed, Family family = Family::plain);

}  // namespace convolt::test
