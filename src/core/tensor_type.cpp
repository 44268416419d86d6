#include "core/tensor_type.hpp"

#include <fmt/core.h>

namespace convolt {

Extents TensorType::extents() const {
  Extents extents{.channels_last = layout == Layout::channels_last};
  if (rank() > 0) extents.batch = shape[0];
  if (rank() > 1) extents.channels = shape[1];
  for (int axis = 2; axis < rank(); ++axis) extents.positions *= shape[axis];
  return extents;
}

bool TensorType::lies_as(Layout other) const {
  const Extents e = extents();
  return layout == other || e.channels == 1 || e.positions == 1;
}

Shape strides_of(const TensorType& type) {
  const bool channels_last = type.layout == Layout::channels_last && type.rank() > 1;
  Shape strides(type.rank(), 1);
  int64_t stride = channels_last ? type.shape[1] : 1;
  for (int axis = type.rank() - 1; axis >= 0; --axis) {
    if (channels_last && axis == 1) continue;
    strides[axis] = stride;
    stride *= type.shape[axis];
  }
  return strides;
}

std::string to_string(const TensorType& type) {
  if (!type.present()) return "-";
  return fmt::format("{}[{}]{}", name_of(type.dtype), to_string(type.shape),
                     type.lies_as(Layout::channels_last) ? "" : "'");
}

}  // namespace convolt
