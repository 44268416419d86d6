#pragma once

#include <algorithm>
#include <vector>

namespace convolt {

/// The changes to a graph that depend on what a back end's kernels can take. Each back end lists
/// its own. Most fuse a node with the one that reads its result.
enum class Rewrite {
  activation,       ///< Into a convolution, a linear layer, a batch norm or a sum.
  norm_residual,    ///< A sum into the batch norm that makes one of its terms.
  conv_residual,    ///< A sum into the convolution that makes one of its terms, in inference.
  fold_batch_norm,  ///< Into the weights of a convolution or a linear layer, in inference.
  gradient_sum,     ///< A sum of two gradients into batch norm's backward pass.
  conv_pool,        ///< Max pooling into a convolution, whose full result is then never kept.
  passed_bits,      ///< With a residual, batch norm keeps a bit an element for its gradient.
  conv_sums,        ///< A 16-bit convolution sums its result for the batch norm that follows.
  expansion,        ///< In inference, a widening 1 × 1 convolution into a depthwise one.
  product_pair,     ///< In inference, two products into one kernel; see `pair_products`.
  conv_norm,        ///< In training, batch norm into a 1 × 1 convolution; see `fold_norms`.
  gradient_mask,    ///< Such a norm's mask, and a sum, into the data gradient before them.
  norm_conv_grad,   ///< A 1 × 1 convolution's gradients into a norm's; see `merge_norm_gradients`.
  activated_data_grad,  ///< An activation's gradient into a tiny data gradient before it.
  regions,              ///< Any operators that have a formula into one; see `fuse_regions`.
  inlining,             ///< A cheap formula into each of its readers; see `inline_formulas`.
  norm_formulas,        ///< Norms into formulas, to join their neighbours; see expand_norms.hpp.
  channel_padding,      ///< Odd channels up to whole packs; see `pad_channels`.
  narrowing,            ///< Nodes down to the positions that are read; see `narrow_to_parts`.
  attention,  ///< Attention stays one node, where `expand_attention` would make it products.
  tensor_core_attention,  ///< The same where it `suits_tensor_cores`. Its gradient's bits may vary.
};

inline bool includes(const std::vector<Rewrite>& rules, Rewrite rule) {
  return std::ranges::count(rules, rule) > 0;
}

}  // namespace convolt
