#pragma once

#include <cmath>

#include "core/portable.hpp"

namespace convolt {

/// In pixels, with 0 at an image's left and top edges.
struct Rect {
  float x0;
  float y0;
  float x1;
  float y1;

  CONVOLT_HOST_DEVICE float width() const { return fmaxf(x1 - x0, 0); }
  CONVOLT_HOST_DEVICE float height() const { return fmaxf(y1 - y0, 0); }
  CONVOLT_HOST_DEVICE float area() const { return width() * height(); }

  CONVOLT_HOST_DEVICE bool contains(float x, float y) const {
    return x >= x0 && x < x1 && y >= y0 && y < y1;
  }

  CONVOLT_HOST_DEVICE Rect within(const Rect& other) const {
    return {fmaxf(x0, other.x0), fmaxf(y0, other.y0), fminf(x1, other.x1), fminf(y1, other.y1)};
  }

  /// The intersection over the union. One of the two must have an area.
  CONVOLT_HOST_DEVICE float iou(const Rect& other) const {
    const float shared = within(other).area();
    return shared / (area() + other.area() - shared);
  }
};

/// A row of a detector's `Examples::targets`. In a batch, each example's rows lie in one float32
/// vector, after a first row whose `rect` is the part of the input that the image fills.
struct BoxRow {
  static constexpr int floats = 6;

  Rect rect;
  float label;  ///< -1 in a row that holds no box.
  float crowd;  ///< 1 if it is neither right nor wrong to find this class there.
};
static_assert(sizeof(BoxRow) == BoxRow::floats * sizeof(float));

}  // namespace convolt
