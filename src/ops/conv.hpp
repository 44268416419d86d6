#pragma once

#include "ops/weighted.hpp"
#include "ops/window.hpp"

namespace convolt {

struct Conv {
  enum Output {
    y,
    /// From fusion, and only without an epilogue. Float32, 2 × channels: the sums of y, then of
    /// its squares.
    sums,
  };
};

/// (x, weight, [bias], [residual]) -> y, [sums]; see weighted.hpp. The weight is
/// out channels × in channels of a group × the kernel. Attributes: a Window, "groups".
extern const OpDef conv_op;

struct ConvDataGrad {
  enum Input {
    dy,
    weight,
    mask,     ///< Optional, from fusion: dx is 0 where it isn't set. See mask.hpp.
    more_dx,  ///< Optional, and only with a mask: is added to dx before that applies.
  };
};

/// (dy, weight, [mask], [more_dx]) -> dx
extern const OpDef conv_data_grad_op;

/// (dy, x) -> dweight
extern const OpDef conv_weight_grad_op;

/// A convolution's three tensors and its geometry, the same for all three operators.
struct Convolution {
  TensorType x;
  TensorType weight;
  TensorType y;
  Window window;
  int64_t groups = 1;

  static Convolution of(const Problem& problem);

  /// Those that `of` reads: the geometry, without an epilogue.
  Attrs attrs() const { return window.attrs().set("groups", groups); }

  /// Whether it reads each pixel by itself, once and with all of its channels.
  bool is_matrix_product() const;

  int64_t flops() const { return 2 * y.size() * (weight.size() / weight.shape[0]); }

  /// The reference loop of the product: adds it to `output`.
  void multiply(std::span<const double> input, std::span<const double> weights,
                std::span<double> output) const;
};

/// The key "groups". Throws unless it divides the key "channels" and the input's.
int64_t checked_groups(const Attrs& keys, int64_t in_channels);

std::vector<LayerDef> conv_layers();

}  // namespace convolt
