#pragma once

#include "backends/cpu/team.hpp"
#include "ops/nn/conv.hpp"
#include "runtime/kernel.hpp"

namespace convolt::cpu {

/// Any operator of a convolution or a linear layer, in float32 and channels last. A linear layer
/// is a convolution of single pixels.
struct Product {
  enum class Pass { forward, data_grad, weight_grad };

  Product(const Problem& of, const KernelOptions& options, Team all);

  Problem problem;
  Convolution conv;
  Pass pass = Pass::forward;
  bool constant_weights;
  Team team;  ///< As large as the work deserves.

  int64_t batch() const { return conv.x.shape[0]; }
  int64_t channels() const { return conv.x.shape[1]; }
  int64_t filters() const { return conv.y.shape[1]; }

  /// Whether it is a `conv_pool`. Our own kernels take those that `pools_quads`.
  bool pools() const;

  /// Whether the pool's windows are 2×2 pixels that don't overlap, and NaN wins in them.
  bool pools_quads() const;
};

/// Multiplies patches of the input by the weights. Not for groups.
Kernel gemm_conv(const Product& product);

/// A forward pass without groups or pooling, along up to two axes.
Kernel tap_conv(const Product& product);

/// The outputs whose window has this tap on a pixel, not in the padding.
Share outputs_reached(const WindowAxis& axis, int64_t tap);

/// For the forward pass or the weight gradient on images of few channels, without dilation or
/// groups.
Kernel narrow_conv(const Product& product);

/// Winograd's F(tile × tile, 3 × 3), for a `tile` of 2, 3 or 4; an even one if it pools. Only for
/// 3×3 images' filters at stride 1, without dilation or groups. A value that isn't finite spoils
/// all results of the tiles that read it.
Kernel winograd_conv(const Product& product, int tile);

/// For one filter a channel. It doesn't pool.
Kernel depthwise_conv(const Product& product);

/// The same for 3×3 windows on images, without dilation, at stride 1 or (but for the data
/// gradient) 2.
Kernel depthwise_3x3(const Product& product);

/// The same for windows of any size on lines or images, without dilation, and with a stride of 1 or
/// 2 along a line.
Kernel depthwise_bands(const Product& product);

/// For a linear layer at a batch too small to pay for packing the weights.
Kernel thin_linear(const Product& product);

/// Every way to compute it, the likeliest first.
std::vector<Candidate> product_candidates(const Problem& problem, const KernelOptions& options,
                                          Team team, bool winograd);

}  // namespace convolt::cpu
