#include "train/epoch_plan.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "session/blueprint.hpp"

namespace convolt {

EpochPlan::EpochPlan(const Model& model, std::int64_t examples)
    : examples_(examples),
      batch_(std::min<std::int64_t>(model.recipe().batch, examples)),
      shuffle_(model.recipe().shuffle),
      seed_(model.recipe().seed) {
  if (examples == 0) fail(ErrorCode::invalid_data, "the data has no training examples");
  full_steps_ = examples / batch_;
  const std::int64_t rest = examples % batch_;
  if (rest > 0 && can_train_at(model, rest)) last_batch_ = rest;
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
