#include "train/epoch_plan.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "passes/lower.hpp"

namespace convolt {

EpochPlan::EpochPlan(const Module& module, const Recipe& recipe, std::int64_t examples)
    : examples_(examples),
      batch_(std::min<std::int64_t>(recipe.batch, examples)),
      shuffle_(recipe.shuffle),
      seed_(recipe.seed) {
  if (examples == 0) fail(ErrorCode::invalid_data, "the data has no training examples");
  full_steps_ = examples / batch_;
  const std::int64_t rest = examples % batch_;
  if (rest > 0 && can_train_at(module, rest)) last_batch_ = rest;
}

std::vector<std::int64_t> EpochPlan::batch_sizes() const {
  if (last_batch_ == 0) return {batch_};
  return {batch_, last_batch_};
}

std::vector<std::int32_t> EpochPlan::order(std::int64_t epoch) const {
  if (shuffle_) return permutation(examples_, Random(seed_, RandomUse::shuffle, 0, epoch));
  std::vector<std::int32_t> order(examples_);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace convolt
