#pragma once

#include "objective/task.hpp"

namespace convolt {

/// A class for each position. The examples' `targets` are masks of class numbers.
const Task& segmentation();

/// Its loss: the softmax cross-entropy of the labelled positions, and any Dice loss.
std::shared_ptr<const Objective> pixel_objective(const Model& model,
                                                 std::shared_ptr<const Module> module);

/// Throws unless the examples have masks, if there are any.
void expect_masks(const Examples& examples, ErrorCode code);

}  // namespace convolt
