#pragma once

#include <optional>

#include "convolt/tensor.hpp"
#include "core/tensor_type.hpp"

namespace convolt {

inline TensorType type_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), tensor.layout()};
}

/// Copies a tensor in host memory into one of the same shape, in any type and layout, dense or not.
/// Values round to the nearest, and saturate in an integer type (NaN becomes 0).
void convert(const void* source, const TensorType& from, void* target, const TensorType& to);

/// The place in memory of the first NaN or infinity of a float32 tensor, if it has one.
std::optional<std::int64_t> find_not_finite(const Tensor& tensor);

}  // namespace convolt
