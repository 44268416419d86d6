#pragma once

#include "objective/task.hpp"

namespace convolt {

/// Numbers for each example. The network learns them with a mean of 0 and a deviation of 1, and the
/// model's `target_scale` brings them back to their units.
const Task& regression();

/// Its loss: the mean squared error.
std::shared_ptr<const Objective> regression_objective(const Model& model,
                                                      std::shared_ptr<const Module> module);

}  // namespace convolt
