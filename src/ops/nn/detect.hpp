#pragma once

#include "ir/problem.hpp"
#include "ops/rect.hpp"

// The layer `detect` ends an anchor-free detector, as in FCOS (Tian and others, 2019). Each
// position of each of its maps is a point that predicts one box, and a score for each class. Its
// last node decodes the logits of all points, N × (4 + classes) × points.

namespace convolt {

/// A box's first four logits give its distances from the point to the left, top, right and bottom,
/// which are `reach` × exp(logit) - `overhang` strides. The overhang lets a point reach a box that
/// is too small to contain any.
namespace box_coding {
inline constexpr int sides = 4;
inline constexpr float reach = 2;
inline constexpr float overhang = 0.5;
inline constexpr float most_logit = 6;
/// Added to a class's logit, so that an untrained network finds next to nothing.
inline constexpr float prior = -6;
}  // namespace box_coding

/// The layer's `attrs`.
struct PyramidSettings {
  Ints sizes;  ///< The height and width of the model's input, and then of each map.
};
CONVOLT_ATTRIBUTE(PyramidSettings, sizes)

struct GridPoint {
  float x;
  float y;
  float stride;
};

/// The points of all maps, one map after the other, and each row by row.
struct Pyramid {
  static constexpr int most_levels = 6;

  struct Level {
    int first;  ///< Its first point.
    int width;
    int height;
    float stride;
    float stride_y;

    CONVOLT_HOST_DEVICE GridPoint point(int column, int row) const {
      return {(static_cast<float>(column) + 0.5F) * stride,
              (static_cast<float>(row) + 0.5F) * stride_y, stride};
    }
  };

  explicit Pyramid(const PyramidSettings& settings);

  CONVOLT_HOST_DEVICE GridPoint point(int index) const {
    int i = 0;
    while (i + 1 < count && levels[i + 1].first <= index) ++i;
    const int place = index - levels[i].first;
    return levels[i].point(place % levels[i].width, place / levels[i].width);
  }

  Level levels[most_levels]{};
  int count = 0;
  int points = 0;
  float finest_stride = INFINITY;
};

}  // namespace convolt
