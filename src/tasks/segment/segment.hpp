#pragma once

#include "objective/task.hpp"

namespace convolt {

/// A class for each position. The examples' `targets` are masks of class numbers.
const Task& segmentation();

/// Its loss: the mean of each position's softmax cross-entropy.
std::shared_ptr<const Objective> pixel_objective(const Model& model,
                                                 std::shared_ptr<const Module> module);

}  // namespace convolt
