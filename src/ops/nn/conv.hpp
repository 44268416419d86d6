#pragma once

#include <optional>

#include "ops/nn/weighted.hpp"
#include "ops/nn/window.hpp"

namespace convolt {

struct ConvSettings {
  Window window;
  int64_t groups = 1;
};
CONVOLT_ATTRIBUTE(ConvSettings, window, groups)

struct Conv {
  enum Output {
    y,
    /// From fusion, and only without an epilogue. Float32, 2 × channels: the sums of y, then of
    /// its squares.
    sums,
  };
};

/// (x, weight, [bias], [residual]) -> y, [sums]; see weighted.hpp. The weight is
/// out channels × in channels of a group × the kernel. It has `ConvSettings`, as all of these do.
extern const OpDef conv_op;

/// (dy, weight) -> dx
extern const OpDef conv_data_grad_op;

struct MaskedDataGrad {
  enum Input { dy, weight, mask, more_dx };
};

/// From fusion: `conv_data_grad_op`, and then `masked_sum_op` with an optional `more_dx`.
extern const OpDef masked_data_grad_op;

/// From fusion: `conv_data_grad_op`, and then `activation_grad_op`; see `ActivatedDataGrad`.
extern const OpDef activated_conv_data_grad_op;

/// (dy, x) -> dweight
extern const OpDef conv_weight_grad_op;

/// A convolution's three tensors and its geometry, the same for all of these operators.
struct Convolution {
  TensorType x;
  TensorType weight;
  TensorType y;
  Window window;
  int64_t groups = 1;

  static Convolution of(const Problem& problem);

  ConvSettings settings() const { return {window, groups}; }

  /// Whether it reads each pixel by itself, once and with all of its channels.
  bool is_matrix_product() const;

  /// Whether it slides a 3 × 3 window over each channel by itself, with both strides 1 or both 2.
  bool is_depthwise_3x3() const;

  /// The convolution that gives dx from dy with the filters turned round, if there is one whose
  /// input has whole packs of channels. Its `weight` and its padding `after` stay as they are.
  std::optional<Convolution> flipped() const;

  int64_t flops() const { return 2 * y.size() * (weight.size() / weight.shape[0]); }

  /// The reference loop of the product: adds it to `output`.
  void multiply(std::span<const double> input, std::span<const double> weights,
                std::span<double> output) const;
};

/// The key "groups". Throws unless it divides the key "channels" and the input's.
int64_t checked_groups(const Keys& keys, int64_t in_channels);

/// The keys of a convolution, and `more`.
std::vector<Key> conv_keys(const std::vector<Key>& more);

}  // namespace convolt
