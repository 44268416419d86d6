#pragma once

#include <cmath>

#include "ops/nn/window.hpp"

namespace convolt {

struct UpsampleSettings {
  Ints factors;  ///< For each spatial axis.
  bool linear = false;
};
CONVOLT_ATTRIBUTE(UpsampleSettings, factors, linear)

/// (x) -> y, larger by a whole factor along each spatial axis.
extern const OpDef upsample_op;

/// (dy) -> dx
extern const OpDef upsample_grad_op;

/// One axis of either operator, as the weights with which each place that is written gathers from
/// the places that are read.
struct Resampling {
  int small = 1;
  int factor = 1;
  bool linear = false;  ///< Between the pixels' centres, as with PyTorch's align_corners=False.
  bool backward = false;

  /// Depth, height and width.
  static std::vector<Resampling> of(const Problem& problem);

  int read() const { return backward ? small * factor : small; }
  int written() const { return backward ? small : small * factor; }

  /// No place outside [first, end) has a weight.
  int first(int to) const {
    const int from = backward ? (to - margin()) * factor : to / factor - margin();
    return from < 0 ? 0 : from;
  }

  int end(int to) const {
    const int from = backward ? (to + margin() + 1) * factor : to / factor + margin() + 1;
    return from > read() ? read() : from;
  }

  template <class Real>
  Real weight(int to, int from) const {
    if (!linear) return 1;
    // In units of 1 / (2 × factor) of a small pixel, every centre is a whole number.
    const int64_t unit = 2 * int64_t{factor};
    const int64_t centre = 2 * int64_t{backward ? from : to} + 1 - factor;
    const int64_t last = (small - 1) * unit;
    const int64_t gap = (centre < 0      ? 0
                         : centre > last ? last
                                         : centre) -
                        (backward ? to : from) * unit;
    const int64_t distance = gap < 0 ? -gap : gap;
    return distance < unit ? static_cast<Real>(unit - distance) / static_cast<Real>(unit) : 0;
  }

 private:
  int margin() const { return linear && factor > 1 ? 1 : 0; }
};

/// Calls `visit(position, weight)` for all that the place (z, y, x) gathers from.
template <class Real, class Visitor>
void gather(const Resampling& depth, const Resampling& height, const Resampling& width, int z,
            int y, int x, const Visitor& visit) {
  for (int i = depth.first(z); i < depth.end(z); ++i) {
    for (int j = height.first(y); j < height.end(y); ++j) {
      const Real plane = depth.weight<Real>(z, i) * height.weight<Real>(y, j);
      for (int k = width.first(x); plane != 0 && k < width.end(x); ++k) {
        const Real weight = plane * width.weight<Real>(x, k);
        if (weight != 0) visit((int64_t{i} * height.read() + j) * width.read() + k, weight);
      }
    }
  }
}

}  // namespace convolt
