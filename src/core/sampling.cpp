#include "core/sampling.hpp"

#include <numeric>

namespace convolt {

std::vector<int32_t> permutation(int64_t count, const Random& random) {
  std::vector<int32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t i = count - 1; i > 0; --i) {
    std::swap(order[i], order[below(static_cast<uint32_t>(i + 1), random.at(i).word[0])]);
  }
  return order;
}

Tensor uniform(const Shape& shape, float low, float high, const Random& random) {
  Tensor tensor(shape);
  const std::span<float> values = tensor.values();
  RandomBits bits{};
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i % 4 == 0) bits = random.at(i / 4);
    values[i] = low + (high - low) * unit_interval(bits.word[i % 4]);
  }
  return tensor;
}

}  // namespace convolt
