#include "session/weights/initialization.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "session/weights/whitening.hpp"

namespace convolt {
namespace {

/// By Box and Muller's transform.
Tensor normal(const Shape& shape, double deviation, const Random& random) {
  Tensor tensor(shape);
  uint64_t index = 0;
  for (float& value : tensor.values()) {
    const RandomBits bits = random.at(index++);
    const double radius = std::sqrt(-2 * std::log(1.0 - unit_interval(bits.word[0])));
    const double angle = 2 * std::numbers::pi * unit_interval(bits.word[1]);
    value = static_cast<float>(deviation * radius * std::cos(angle));
  }
  return tensor;
}

int64_t groups_of(const Layer& layer) {
  return layer.keys.has("groups") ? layer.keys.integer("groups") : 1;
}

/// In each group, filter i becomes a single 1: in channel i, at the kernel's centre.
Tensor with_identity(Tensor weight, int64_t groups) {
  const Shape& shape = weight.shape();
  const int64_t filters = shape[0] / groups;
  const int64_t size = weight.size() / shape[0];
  int64_t centre = 0;
  for (std::size_t axis = 2; axis < shape.size(); ++axis) {
    centre = centre * shape[axis] + shape[axis] / 2;
  }
  for (int64_t k = 0; k < shape[0]; ++k) {
    if (k % filters >= shape[1]) continue;
    const std::span<float> filter = weight.values().subspan(k * size, size);
    std::ranges::fill(filter, 0);
    filter[k % filters * (size / shape[1]) + centre] = 1;
  }
  return weight;
}

void check_whitening(const ParameterPlan& plan) {
  const Layer& layer = *plan.layer;
  if (layer.def->name != "conv" || layer.inputs[0] != Layer::model_input || groups_of(layer) != 1) {
    fail(ErrorCode::invalid_model,
         "{}: '{}' can't be whitened; expected a convolution without groups that reads the input",
         layer.origin, plan.def.name);
  }
  const int64_t filters = plan.def.type.shape[0];
  const int64_t patch = plan.def.type.size() / filters;
  if (patch > max_whitened_patch || (filters != patch && filters != 2 * patch)) {
    fail(ErrorCode::invalid_model,
         "{}: '{}' can't be whitened with {} channels on patches of {} values; expected as many "
         "channels as values or twice as many, and at most {} values",
         layer.origin, plan.def.name, filters, patch, max_whitened_patch);
  }
}

void initialize(ParameterStore& store, const ParameterPlan& plan, const Random& random) {
  const ParameterStore::Entry& entry = store.find(plan.def.name);
  const Shape& shape = plan.def.type.shape;
  const auto size = static_cast<double>(plan.def.type.size());
  switch (plan.init) {
    case Initialization::pytorch: return;
    case Initialization::he:
      return store.set_value(entry, normal(shape, std::sqrt(2 * shape[0] / size), random));
    case Initialization::xavier: {
      const auto bound = static_cast<float>(std::sqrt(6 / (size / shape[0] + size / shape[1])));
      return store.set_value(entry, uniform(shape, -bound, bound, random));
    }
    case Initialization::normal: return store.set_value(entry, normal(shape, 1, random));
    case Initialization::zeros: return store.set_value(entry, Tensor(shape));
    case Initialization::identity:
      return store.set_value(entry, with_identity(store.value(entry), groups_of(*plan.layer)));
    case Initialization::whiten: check_whitening(plan); return store.await_data(entry);
  }
}

}  // namespace

void initialize(ParameterStore& store, const Blueprint& blueprint) {
  uint32_t site = 0;
  for (const ParameterPlan& plan : plan_parameters(blueprint)) {
    const Random random(blueprint.recipe.seed, RandomUse::initialization, site++);
    if (plan.init != Initialization::pytorch) initialize(store, plan, random);
  }
}

void initialize_from(ParameterStore& store, const Blueprint& blueprint, const Tensor& inputs) {
  for (const ParameterPlan& plan : plan_parameters(blueprint)) {
    if (!store.awaiting_data().contains(plan.def.name)) continue;
    const Window window = Window::from_keys(plan.layer->keys, inputs.shape());
    store.set_value(store.find(plan.def.name),
                    whitening_filters(inputs, window, plan.def.type.shape));
  }
}

}  // namespace convolt
