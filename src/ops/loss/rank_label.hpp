#pragma once

#include "ir/problem.hpp"

namespace convolt {

/// All that scoring needs to know of one example's logits.
struct RankLabel {
  enum Column {
    loss,         ///< The cross-entropy.
    rank,         ///< How many classes come before the label.
    guess,        ///< The class that comes first.
    probability,  ///< Of that class.
    columns,
  };

  /// A float holds a rank and a class exactly up to here.
  static constexpr int64_t max_classes = 1 << 24;

  /// Best first. Of equal scores, the first counts as better.
  template <class T>
  CONVOLT_HOST_DEVICE static bool comes_before(T score, int64_t place, T other,
                                               int64_t other_place) {
    return score > other || (score == other && place < other_place);
  }
};

/// (logits: batch × classes, labels) -> float32, batch × `RankLabel::columns`.
extern const OpDef rank_label_op;

}  // namespace convolt
