#pragma once

#include "session/step/step_spec.hpp"
#include "session/weights/parameter_store.hpp"

namespace convolt {

/// What the recipe and its groups say about one parameter.
struct ParameterPlan {
  ParameterDef def;  ///< In the precision of the target.
  Initialization init = Initialization::pytorch;
  std::optional<UpdateRule> rule;  ///< Unset if it is frozen, or a running statistic.
};

/// In the order of the layers. Throws `ErrorCode::invalid_model` if a group matches nothing.
std::vector<ParameterPlan> plan_parameters(const StepSpec& spec);

ParameterLayout parameter_layout(const StepSpec& spec);

}  // namespace convolt
