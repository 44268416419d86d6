#pragma once

#include <cmath>

#include "ir/problem.hpp"

namespace convolt {

struct AttentionSettings {
  int64_t heads = 1;
};
CONVOLT_ATTRIBUTE(AttentionSettings, heads)

/// Scaled dot-product attention among the positions of each example (Vaswani et al., 2017).
///
/// (qkv) -> y, log_sums. The channels of qkv are the queries, the keys and the values, and each
/// third is cut into the heads in turn. y has a third as many. `log_sums` has the logarithm of each
/// softmax's denominator, as (examples × heads) × positions.
extern const OpDef attention_op;

/// (qkv, y, log_sums, dy) -> dqkv. It computes the attention weights again.
extern const OpDef attention_grad_op;

/// The sizes of a problem of either.
struct Attention {
  enum GradInput { qkv, y, log_sums, dy };

  int64_t batch = 0;
  int64_t heads = 0;
  int64_t tokens = 0;
  int64_t depth = 0;  ///< The channels of one head.

  static Attention of(const Problem& problem);

  int64_t channels() const { return heads * depth; }
  double scale() const { return 1 / std::sqrt(static_cast<double>(depth)); }
};

/// Whether a GPU's fused kernels take such a problem: 16-bit heads of up to 16 whole packs.
bool suits_tensor_cores(const Problem& attention);

}  // namespace convolt
