#pragma once

#include "session/step/step_spec.hpp"
#include "session/weights/parameter_store.hpp"

namespace convolt {

/// What the step is made from, in a stretch of a run's epochs.
struct Phase {
  int first_epoch = 0;
  StepSpec spec;
  ParameterLayout layout;
};

/// The first phase is the recipe as it stands. Another begins wherever a group's rate has fallen to
/// 0 for good, and freezes that group. All give the same weights as the first would.
std::vector<Phase> phases_of(const StepSpec& spec, const ParameterLayout& layout);

}  // namespace convolt
