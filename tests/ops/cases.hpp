#pragma once

#include <string>
#include <vector>

#include "convolt/types.hpp"

namespace convolt::test {

/// What a case's inputs and parameters hold.
enum class Values {
  smooth,      ///< Uniform in [-1, 1).
  coarse,      ///< A few multiples of 1/2: many ties, and products that every type holds exactly.
  special,     ///< Coarse, with NaN and both infinities among the inputs.
  offset,      ///< Smooth, with the inputs around 100: a variance by squares alone would be lost.
  overflowed,  ///< Smooth, with a NaN and one of each infinity in the inputs and in dy.
};

/// A small network. Each of its nodes, in inference and in training, is a test of every kernel.
struct Case {
  std::string name;
  Shape input;         ///< With the batch.
  std::string layers;  ///< As the inside of a model file's list.
  Values values = Values::smooth;
  std::string train;          ///< If given, the keys of a recipe whose whole step is checked too.
  bool float32_only = false;  ///< Rounding to 16 bits would change the winners of its pool.
  bool gpu_only = false;      ///< It is large only to reach another of a GPU's kernels.
};

const std::vector<Case>& cases();

}  // namespace convolt::test
