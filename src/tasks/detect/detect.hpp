#pragma once

#include "objective/task.hpp"

namespace convolt {

/// The task "detect": a box, a class and a score for each object in an image.
const Task& detection();

std::shared_ptr<const Objective> box_objective(const Model& model,
                                               std::shared_ptr<const Module> module);

}  // namespace convolt
