#include "session/weights/initialization.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fail.hpp"
#include "core/sampling.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/weighted.hpp"
#include "session/step/parameter_plan.hpp"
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

/// The first node that reads a parameter as its weight.
const Node& reader_of(const Module& module, const ParameterDef& def) {
  return *std::ranges::find_if(module.graph.nodes, [&](const Node& node) {
    const ValueId weight = node.input(Weighted::weight);
    return weight != no_value && module.graph.values[weight].binding == def.name;
  });
}

int64_t groups_of(const Node& node) { return node.attrs.get_or_default<ConvSettings>().groups; }

/// The count of the Module's inputs if the node reads none of them.
std::size_t port_read_by(const Module& module, const Node& node) {
  return std::ranges::find(module.inputs, node.input(), &Port::value) - module.inputs.begin();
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

void check_whitening(const Module& module, const ParameterPlan& plan) {
  const ModuleLayer& layer = module.layer(plan.def.layer);
  const Node& node = reader_of(module, plan.def);
  if (node.op != &conv_op || port_read_by(module, node) == module.inputs.size() ||
      groups_of(node) != 1) {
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

std::optional<Tensor> initial_values(const Module& module, const ParameterPlan& plan,
                                     const Random& random) {
  if (plan.def.stored) return plan.def.stored();
  const Shape& shape = plan.def.type.shape;
  const auto size = static_cast<double>(plan.def.type.size());
  switch (plan.init) {
    case Initialization::he: return normal(shape, std::sqrt(2 * shape[0] / size), random);
    case Initialization::xavier: {
      const auto bound = static_cast<float>(std::sqrt(6 / (size / shape[0] + size / shape[1])));
      return uniform(shape, -bound, bound, random);
    }
    case Initialization::normal: return normal(shape, 1, random);
    case Initialization::zeros: return Tensor(shape);
    case Initialization::identity:
      return with_identity(uniform(shape, plan.def.low, plan.def.high, random),
                           groups_of(reader_of(module, plan.def)));
    case Initialization::pytorch:
    case Initialization::whiten: break;
  }
  return {};
}

}  // namespace

ParameterStore::Initializer initializer_for(const StepSpec& spec) {
  return [module = spec.module, plans = plan_parameters(spec),
          seed = spec.recipe.seed](std::size_t entry) {
    return initial_values(*module, plans[entry],
                          Random(seed, RandomUse::initialization, static_cast<uint32_t>(entry)));
  };
}

std::vector<std::string> whitened_parameters(const StepSpec& spec) {
  std::vector<std::string> names;
  for (const ParameterPlan& plan : plan_parameters(spec)) {
    if (plan.init != Initialization::whiten || plan.def.stored) continue;
    check_whitening(*spec.module, plan);
    names.push_back(plan.def.name);
  }
  return names;
}

Tensor whitened(const Module& module, const ParameterDef& def,
                const std::function<Tensor(std::size_t port)>& batch) {
  const Node& node = reader_of(module, def);
  return whitening_filters(batch(port_read_by(module, node)), node.attrs.get<ConvSettings>().window,
                           def.type.shape);
}

}  // namespace convolt
