#include "core/strides.hpp"

#include <cstring>

#include "convolt/tensor.hpp"
#include "core/fail.hpp"
#include "core/tensor_type.hpp"

namespace convolt {
namespace {

/// Copies the elements along `axis` and those after it. Returns the end of what it wrote.
std::byte* gather_axes(const std::byte* from, const Tensor& like, const Shape& strides,
                       std::size_t axis, std::byte* to) {
  const auto bytes = static_cast<std::int64_t>(size_of(like.dtype()));
  if (axis == strides.size()) return static_cast<std::byte*>(std::memcpy(to, from, bytes)) + bytes;
  for (std::int64_t i = 0; i < like.shape()[axis]; ++i)
    to = gather_axes(from + i * strides[axis] * bytes, like, strides, axis + 1, to);
  return to;
}

}  // namespace

std::optional<Layout> dense_layout(const Shape& shape, const Shape& strides) {
  if (strides.size() != shape.size()) {
    fail(ErrorCode::invalid_argument, "a tensor of {} has {} strides; expected one for each axis",
         to_string(shape), strides.size());
  }
  if (element_count(shape) == 0) return Layout::channels_first;
  for (const Layout layout : {Layout::channels_first, Layout::channels_last}) {
    Shape dense = strides_of(TensorType{DType::f32, shape, layout});
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == 1) dense[axis] = strides[axis];  // No step is ever taken along it.
    }
    if (dense == strides) return layout;
  }
  return std::nullopt;
}

Tensor Tensor::strided(const void* data, const Shape& shape, const Shape& strides, DType dtype) {
  const std::optional<Layout> layout = dense_layout(shape, strides);
  Tensor given = view(data, shape, dtype, layout.value_or(Layout::channels_first));
  if (layout) return given;
  Tensor copy(shape, dtype);
  gather_axes(static_cast<const std::byte*>(data), given, strides, 0,
              static_cast<std::byte*>(copy.data()));
  return copy;
}

}  // namespace convolt
