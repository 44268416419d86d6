#pragma once

#include <array>

#include "ir/graph.hpp"

namespace convolt {

class ModuleBuilder;

/// How the places along one spatial axis of a result follow from those of its source. `repeat` is
/// `nearest` for a whole factor, where nothing has to be rounded.
struct AxisMap {
  enum class Kind { constant, reflect, replicate, nearest, linear, cubic, repeat, table };

  Kind kind = Kind::constant;
  int64_t in = 1;
  int64_t out = 1;
  int64_t before = 0;  ///< The first three kinds pad, by so many places at the start.
  double scale = 0;    ///< The next three resize: by this factor, or with 0 by `out` / `in`.
  bool align_corners = false;
  Ints sources;                 ///< A table has equally many for each place,
  std::vector<double> weights;  ///< and a weight for each of those.

  bool is_identity() const { return kind == Kind::constant && in == out && before == 0; }
};
CONVOLT_ATTRIBUTE(AxisMap, kind, in, out, before, scale, align_corners, sources, weights)

struct ResampleSettings {
  std::vector<AxisMap> axes;
  double filling = 0;  ///< For a place without a source.
};
CONVOLT_ATTRIBUTE(ResampleSettings, axes, filling)

/// (x) -> y, in which each position is a weighted sum of a few of x: padding, resizing
/// and picking by indices.
extern const OpDef resample_op;

/// (dy) -> dx
extern const OpDef resample_grad_op;

/// Keys's cubic convolution.
double cubic_weight(double distance, double a);

/// Throws `ErrorCode::invalid_model` if the result would be empty, or too large for the kernels.
void check_size(const ResampleSettings& settings);

/// For a layer's `build`: adds zeros before and after the one spatial axis of `x`.
ValueId add_padding(ModuleBuilder& builder, ValueId x, int64_t before, int64_t after);

/// Either operator as a list of weighted sources for each place along each of three axes. A back
/// end needs no more than this.
struct ResampleTable {
  struct Tap {
    int source;
    double weight;
  };

  std::vector<int> starts;  ///< In `taps`: for the places of all axes in turn, and then the end.
  std::vector<Tap> taps;
  std::array<int, 3> in{};
  std::array<int, 3> out{};
  double filling = 0;

  static ResampleTable of(const Problem& problem);

  /// Calls `visit(source, weight)` for each source of a position. Returns whether it has any.
  template <class Visitor>
  bool gather(int position, const Visitor& visit) const {
    const int* z = starts.data() + position / out[2] / out[1];
    const int* y = starts.data() + out[0] + position / out[2] % out[1];
    const int* x = starts.data() + out[0] + out[1] + position % out[2];
    for (int i = z[0]; i < z[1]; ++i) {
      for (int j = y[0]; j < y[1]; ++j) {
        const int64_t line = (int64_t{taps[i].source} * in[1] + taps[j].source) * in[2];
        for (int k = x[0]; k < x[1]; ++k)
          visit(line + taps[k].source, taps[i].weight * taps[j].weight * taps[k].weight);
      }
    }
    return z[0] < z[1] && y[0] < y[1] && x[0] < x[1];
  }
};

}  // namespace convolt
