#pragma once

#include "convolt/network.hpp"

namespace convolt {

/// The training loss since it was last reset. Steps skipped for an overflow are left out unless
/// their loss is finite.
struct LossTotal {
  double sum = 0;  ///< Over examples.
  std::int64_t examples = 0;

  LossTotal operator+(const LossTotal& other) const {
    return {sum + other.sum, examples + other.examples};
  }
};

/// Both wait for the steps taken so far.
LossTotal loss_total(Network& network);
void reset_loss_total(Network& network);

}  // namespace convolt
