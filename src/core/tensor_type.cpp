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
  return !is_strided() && (layout == other || e.channels == 1 || e.positions == 1);
}

int64_t TensorType::row_pitch() const {
  if (rank() < 2) return 0;
  const Ints own = strides_of(*this);
  TensorType wider = with(Layout::channels_last);
  for (int axis = 0; axis < rank(); ++axis) {
    if (axis != 1 && shape[axis] > 1) wider.shape[1] = own[axis];
  }
  const bool fits = wider.shape[1] >= shape[1] && same_places(shape, own, strides_of(wider));
  return fits ? wider.shape[1] : 0;
}

bool same_places(const Shape& shape, const Ints& a, const Ints& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && a[axis] != b[axis]) return false;
  }
  return true;
}

Shape strides_of(const TensorType& type) {
  if (type.is_strided()) return type.strides;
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
                     type.is_strided()                     ? "@" + to_string(type.strides)
                     : type.lies_as(Layout::channels_last) ? ""
                                                           : "'");
}

}  // namespace convolt
