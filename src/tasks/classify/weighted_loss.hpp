#pragma once

#include "objective/objective.hpp"

namespace convolt {

/// What the classes of a batch are: for each example, or for each of its positions.
struct ClassTargets {
  ValueId values = no_value;  ///< Float32.
  /// They are class numbers in one channel, and any past the last class is unlabelled. Otherwise
  /// they are each class's share.
  bool are_numbers = false;
};

/// Adds the softmax cross-entropy of `step.values[0]` with the recipe's class weights and label
/// smoothing, plus its Dice loss. The sum is divided by the weights of all labels in the batch of
/// all ranks, and is 0 if there are none.
void add_weighted_loss(const LossGraph& step, ClassTargets targets, const KeyPlaces& places);

/// The constants that it reads.
NamedTensors class_weight_constants(const Recipe& recipe);

/// For `class_weights: balanced`: weights under which each class that occurs counts alike.
void balance_classes(Recipe& recipe, const std::vector<int64_t>& counts);

}  // namespace convolt
