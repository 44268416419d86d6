#pragma once

#include "runtime/parameter_store.hpp"
#include "session/blueprint.hpp"

namespace convolt {

/// What the recipe and its groups say about one parameter.
struct ParameterPlan {
  ParameterDef def;
  const Layer* layer = nullptr;  ///< In the blueprint.
  Initialization init = Initialization::pytorch;
  std::optional<UpdateRule> rule;  ///< Unset if it is frozen, or a running statistic.
};

/// In the order of the layers. Throws `ErrorCode::invalid_model` if a group matches nothing.
std::vector<ParameterPlan> plan_parameters(const Blueprint& blueprint);

ParameterLayout parameter_layout(const Blueprint& blueprint);

}  // namespace convolt
