#pragma once

#include <vector>

#include "convolt/tensor.hpp"
#include "ir/problem.hpp"

namespace convolt {

/// Random inputs for a product, and what some of its outputs then are, in double precision. Each
/// input repeats a short pattern, so the host needs neither the memory nor the time that the whole
/// problem would take.
struct ProductSamples {
  struct Sample {
    int64_t offset = 0;      ///< In output 0.
    double value = 0;        ///< With the epilogue.
    bool has_terms = false;  ///< False if a sum behind it lies wholly in the padding.
  };

  /// By input, in its type and in the order of memory. Empty for one that is left out.
  std::vector<Tensor> patterns;

  /// From all over the output, and more often from its edges.
  std::vector<Sample> samples;

  int64_t terms = 0;   ///< Of one sum, on average.
  double typical = 0;  ///< The size of a sum that doesn't cancel; about 1.

  /// True of the three passes of a convolution or a linear layer, and of `conv_pool`.
  static bool covers(const Problem& problem);

  static ProductSamples of(const Problem& problem);
};

}  // namespace convolt
