#include "passes/strided_view.hpp"

namespace convolt {

StridedView StridedView::of(const Graph& graph, ValueId value) {
  const TensorType type = graph.type(value);
  return {value, type.shape, strides_of(type)};
}

StridedView StridedView::permuted(const Ints& order) const {
  StridedView view = *this;
  for (std::size_t axis = 0; axis < order.size(); ++axis) {
    view.shape[axis] = shape[order[axis]];
    view.strides[axis] = strides[order[axis]];
  }
  return view;
}

StridedView StridedView::sliced(int64_t axis, int64_t first, int64_t size) const {
  StridedView view = *this;
  view.shape[axis] = size;
  view.offset += first * strides[axis];
  return view;
}

std::optional<StridedView> StridedView::reshaped(const Shape& other) const {
  StridedView view{base, other, Ints(other.size(), 1), offset};
  // From the last axis on, each new one is cut from a run of evenly spaced elements, which grows by
  // further old axes as long as they continue it.
  auto old = std::ssize(shape);
  int64_t left = 1;  // Entries of the run that no new axis has taken.
  int64_t step = 1;  // Between those.
  for (auto axis = std::ssize(other) - 1; axis >= 0; --axis) {
    while (left % other[axis] != 0) {
      if (shape[--old] == 1) continue;
      if (left == 1) step = strides[old];
      if (strides[old] != left * step) return {};
      left *= shape[old];
    }
    view.strides[axis] = step;
    step *= other[axis];
    left /= other[axis];
  }
  return view;
}

}  // namespace convolt
