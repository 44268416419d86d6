#pragma once

#include "objective/task.hpp"

namespace convolt {

/// Any number of labels for each example.
const Task& multilabel();

/// Its loss: the binary cross-entropy of each label's logit.
std::shared_ptr<const Objective> multilabel_objective(const Model& model,
                                                      std::shared_ptr<const Module> module);

}  // namespace convolt
