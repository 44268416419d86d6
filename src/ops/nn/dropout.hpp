#pragma once

#include "core/random.hpp"
#include "ir/layer.hpp"
#include "ops/optim/step_state.hpp"

namespace convolt {

struct DropoutSettings {
  double p = 0;
  int64_t site = 0;  ///< Keeps its random numbers apart from those of other layers.
  int64_t channels =
      0;  ///< Only once they are padded: how many there were, so that the mask stays.
};
CONVOLT_ATTRIBUTE(DropoutSettings, p, site, channels)

/// (x, state) -> y. It also has a `BatchSlice`. No mask is stored: the
/// gradient is the same operator on dy, which draws the same mask again.
extern const OpDef dropout_op;

/// Which elements survive, by their logical position, so alike on every device and layout. One
/// draw serves eight neighbouring channels with 16 bits each.
struct DropoutMask {
  static constexpr int group = 8;

  uint32_t site = 0;
  uint32_t threshold = 0;
  double scale = 1;  ///< For the survivors.
  int64_t groups_per_row = 1;
  int64_t first_row = 0;  ///< In a batch that several ranks share.

  static DropoutMask of(const Problem& problem);

  /// The bits of the group that holds `channel`, in row (example × positions + position).
  CONVOLT_HOST_DEVICE RandomBits bits(const StepState& state, int64_t row, int64_t channel) const {
    return bits_of_group(state, row, channel / group);
  }

  CONVOLT_HOST_DEVICE RandomBits bits_of_group(const StepState& state, int64_t row,
                                               int64_t index) const {
    return Random(state.seed, RandomUse::dropout, site, state.draw)
        .at((first_row + row) * groups_per_row + index);
  }

  /// `index` is the channel's place in its group.
  CONVOLT_HOST_DEVICE bool keeps(const RandomBits& group_bits, int index) const {
    return group_bits.half_word(index) >= threshold;
  }
};

}  // namespace convolt
