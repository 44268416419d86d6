#pragma once

#include "objective/task.hpp"

namespace convolt {

/// A floating-point target for each output: any number under the loss `mse`, and a probability
/// under `bce`. A label stands for targets of 1 at its class and 0 at the others.
const Task& regression();

std::shared_ptr<const Objective> target_objective(const Model& model,
                                                  std::shared_ptr<const Module> module);

}  // namespace convolt
