#pragma once

#include "convolt/tensor.hpp"
#include "core/tensor_type.hpp"

namespace convolt {

inline TensorType type_of(const Tensor& tensor) {
  return {tensor.dtype(), tensor.shape(), tensor.layout()};
}

/// Copies a tensor in host memory into one of the same shape, in any type and layout. Values round
/// to the nearest, and saturate in an integer type (NaN becomes 0).
void convert(const void* source, const TensorType& from, void* target, const TensorType& to);

}  // namespace convolt
