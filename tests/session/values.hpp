#pragma once

#include <cmath>
#include <vector>

#include "convolt/network.hpp"
#include "core/sampling.hpp"
#include "core/tensor_type.hpp"

namespace convolt::test {

using Values = std::vector<float>;

inline Values values_of(const Tensor& tensor) {
  return {tensor.values().begin(), tensor.values().end()};
}

inline Tensor random_batch(const Model& model, int64_t batch, int seed = 0) {
  return uniform(with_batch(batch, model.input()), -1, 1, Random(seed, RandomUse::filler));
}

/// The length of a - b over that of b; NaN if either holds one.
inline double relative_error(const Values& a, const Values& b) {
  double error = a.size() == b.size() ? 0 : NAN;
  double length = 0;
  for (std::size_t i = 0; i < a.size() && i < b.size(); ++i) {
    error += std::pow(a[i] - b[i], 2);
    length += std::pow(b[i], 2);
  }
  return std::sqrt(error / length);
}

/// All parameters, or the trainable ones' gradients, one after the other.
inline Values all_values(Network& network, bool gradients = false) {
  Values all;
  for (const ParameterInfo& info : network.parameters()) {
    if (gradients && !info.trainable) continue;
    const Values part =
        values_of(gradients ? network.gradient(info.name) : network.parameter(info.name));
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

}  // namespace convolt::test
