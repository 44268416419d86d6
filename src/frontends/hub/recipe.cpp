#include "frontends/hub/recipe.hpp"

#include <algorithm>
#include <cmath>

namespace convolt {
namespace {

double root_mean_square(const Tensor& tensor) {
  const Tensor floats = tensor.to(DType::f32);
  double sum = 0;
  for (const double value : floats.values()) sum += value * value;
  return std::sqrt(sum / static_cast<double>(floats.size()));
}

/// AdamW's steps have one size whatever the weights', and published weights differ sevenfold in
/// theirs. So the rate is a share of the median size of a layer's weights.
double learning_rate(const TensorArchive& weights) {
  std::vector<double> sizes;
  bool has_batch_norm = false;
  for (const auto& [name, values] : weights.tensors) {
    has_batch_norm = has_batch_norm || name.ends_with("running_mean");
    if (name.ends_with("weight") && values.shape().size() > 1 && !values.empty())
      sizes.push_back(root_mean_square(values));
  }
  std::ranges::sort(sizes);
  const double median = sizes.empty() ? 0 : sizes[sizes.size() / 2];
  const double rate = std::clamp((has_batch_norm ? 0.009 : 0.004) * median, 1e-5, 1e-2);
  return std::round(rate * 1e5) / 1e5;
}

}  // namespace

Recipe fine_tuning_recipe(const TensorArchive& weights) {
  Recipe recipe;
  recipe.epochs = 20;
  recipe.batch = 32;
  recipe.optimizer = Optimizer::adamw;
  recipe.lr = learning_rate(weights);
  recipe.schedule = Schedule::cosine;
  recipe.warmup = 0.1;
  regularize_for_photos(recipe);
  return recipe;
}

void regularize_for_photos(Recipe& recipe) {
  recipe.label_smoothing = 0.1;
  recipe.augment = fine_tuning_augmentation();
}

Augmentation fine_tuning_augmentation() { return {.flip = true, .shift = 8}; }

}  // namespace convolt
