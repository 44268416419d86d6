#pragma once

#include <cstdint>
#include <vector>

#include "convolt/recipe.hpp"
#include "ir/module.hpp"

namespace convolt {

/// Which examples each step takes. It follows from the recipe and the number of examples alone, so
/// a count of steps is all that is needed to find a run's place again.
class EpochPlan {
 public:
  EpochPlan(const Module& module, const Recipe& recipe, std::int64_t examples);

  std::int64_t steps() const { return full_steps_ + (last_batch_ > 0 ? 1 : 0); }

  /// The full size, then that of the last, smaller batch if there is one.
  std::vector<std::int64_t> batch_sizes() const;

  /// `step` counts from 0 at the start of the epoch.
  std::int64_t batch_at(std::int64_t step) const {
    return step < full_steps_ ? batch_ : last_batch_;
  }

  /// How many steps from `step` on have its batch size.
  std::int64_t steps_like(std::int64_t step) const {
    return step < full_steps_ ? full_steps_ - step : 1;
  }

  /// The place in the order of the first example of `step`.
  std::int64_t first_example(std::int64_t step) const { return step * batch_; }

  /// The order of the examples in an epoch, counted from 0.
  std::vector<std::int32_t> order(std::int64_t epoch) const;

 private:
  std::int64_t examples_;
  std::int64_t batch_;
  std::int64_t full_steps_ = 0;
  std::int64_t last_batch_ = 0;  ///< 0 if there is none, or batch norm can't take it.
  bool shuffle_;
  std::uint64_t seed_;
};

}  // namespace convolt
