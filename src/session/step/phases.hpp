#pragma once

#include "runtime/parameter_store.hpp"
#include "session/blueprint.hpp"

namespace convolt {

/// What the step is made from, in a stretch of a run's epochs.
struct Phase {
  int first_epoch = 0;
  Blueprint blueprint;
  ParameterLayout layout;
};

/// The first phase is the recipe as it stands. Another begins wherever a group's rate has fallen to
/// 0 for good, and freezes that group. All give the same weights as the first would.
std::vector<Phase> phases_of(const Blueprint& blueprint, const ParameterLayout& layout);

}  // namespace convolt
