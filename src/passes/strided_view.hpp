#pragma once

#include <optional>
#include "ir/graph.hpp"

namespace convolt {

/// Elements of the value `base`, in any arrangement that strides can describe.
struct StridedView {
  ValueId base = no_value;
  Shape shape;
  Ints strides;
  int64_t offset = 0;  ///< In elements, as the strides are.

  /// All of a value, as it lies.
  static StridedView of(const Graph& graph, ValueId value);

  /// For each new axis, `order` has the old one.
  StridedView permuted(const Ints& order) const;

  /// `size` entries of an axis, from `first` on.
  StridedView sliced(int64_t axis, int64_t first, int64_t size) const;

  /// The same elements in row-major order under another shape, unless they would have to move.
  std::optional<StridedView> reshaped(const Shape& other) const;
};

}  // namespace convolt
