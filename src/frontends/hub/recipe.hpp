#pragma once

#include "convolt/recipe.hpp"
#include "formats/safetensors.hpp"

namespace convolt {

/// How these weights are fine-tuned by default. docs/performance.md has the measurements behind it.
Recipe fine_tuning_recipe(const TensorArchive& weights);

/// Gives a recipe that one's label smoothing and augmentation.
void regularize_for_photos(Recipe& recipe);

Augmentation fine_tuning_augmentation();

}  // namespace convolt
