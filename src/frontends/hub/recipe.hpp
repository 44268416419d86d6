#pragma once

#include "convolt/recipe.hpp"
#include "formats/safetensors.hpp"

namespace convolt {

/// How these weights are fine-tuned by default. docs/performance.md has the measurements behind it.
Recipe fine_tuning_recipe(const TensorArchive& weights);

/// Sets the label smoothing and the augmentation with which photos are fine-tuned.
void regularize_for_photos(Recipe& recipe);

Augmentation fine_tuning_augmentation();

}  // namespace convolt
