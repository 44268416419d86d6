#pragma once

#include <span>

#include "ops/nn/activation.hpp"

// The gradient of relu or relu6 needs one bit of each element: whether it passed unclipped. A mask
// holds those bits for a channels-last tensor, with eight neighbouring channels in a byte.

namespace convolt {

/// u8, rows × channels / 8.
inline TensorType mask_type(const TensorType& like) {
  return {DType::u8, {like.extents().rows(), like.shape[1] / 8}};
}

/// For reference loops: sets the bits for `y`, an output of `activation`, unless `mask` is empty.
void fill_mask(const TensorType& type, const Activation& activation, std::span<const double> y,
               std::span<double> mask);

/// For reference loops: the bit of element `i`, counted in channels-first order.
bool mask_bit(const Extents& extents, const uint8_t* mask, int64_t i);

struct MaskedSum {
  enum Input { dy, mask, more_dy };
};

/// (dy, mask, [more_dy]) -> dy + more_dy where the mask is set, and 0 elsewhere.
extern const OpDef masked_sum_op;

/// Its reference loop. `dy` may be `sum`.
void masked_sum(const TensorType& type, std::span<const double> dy, const uint8_t* mask,
                std::span<const double> more_dy, std::span<double> sum);

}  // namespace convolt
