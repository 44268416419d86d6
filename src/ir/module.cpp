#include "ir/module.hpp"

#include <algorithm>
#include "core/fail.hpp"
#include "core/text.hpp"

namespace convolt {

ParameterDef ParameterDef::in_precision(DType dtype) const {
  ParameterDef def = *this;
  const bool multiplies = role == ParameterRole::weight || role == ParameterRole::bias;
  def.type.dtype = is_table ? DType::f32 : multiplies ? dtype : statistics_type(dtype);
  return def;
}

std::string ModuleLayer::describe() const {
  return fmt::format("{}: layer '{}' ({})", origin, name, type);
}

TensorType Module::input_type(const Port& input, int64_t batch, DType dtype) const {
  const TensorType type = graph.type(input.value).with(with_batch(batch, shape(input.value)));
  return input.index_count > 0 ? type : type.with(dtype);
}

ValueId Module::find(std::string_view name) const {
  if (const auto found = names.find(name); found != names.end()) return found->second;
  std::vector<std::string> known;
  known.reserve(names.size());
  for (const auto& entry : names) known.push_back(entry.first);
  fail(ErrorCode::invalid_argument, "the model has no layer '{}'; {}", name, suggest(name, known));
}

const ModuleLayer& Module::layer(std::string_view name) const {
  return layers[layer_places.find(name)->second];
}

const ModuleLayer& Module::layer_giving(ValueId value) const {
  const auto found = std::find_if(layers.rbegin(), layers.rend(), [&](const ModuleLayer& layer) {
    return std::ranges::count(layer.outputs, value) > 0;
  });
  return found != layers.rend() ? *found : layers.back();
}

const ModuleLayer* Module::head() const {
  const auto found =
      std::find_if(parameters.rbegin(), parameters.rend(),
                   [](const ParameterDef& def) { return def.role == ParameterRole::weight; });
  return found != parameters.rend() ? &layer(found->layer) : nullptr;
}

const Node* Module::producer(ValueId value) const {
  const auto found = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [&](const Node& node) {
    return std::ranges::count(node.outputs, value) > 0;
  });
  return found != graph.nodes.rend() ? &*found : nullptr;
}

ValueIds Module::output_values() const {
  ValueIds values(outputs.size());
  std::ranges::transform(outputs, values.begin(), &Port::value);
  return values;
}

std::vector<LayerCost> layer_costs(const Module& module) {
  std::vector<LayerCost> costs(module.layers.size());
  for (const ParameterDef& def : module.parameters) {
    if (def.is_trainable()) costs[module.layer_places.at(def.layer)].parameters += def.type.size();
  }
  for (const Node& node : module.graph.nodes) {
    costs[module.layer_places.at(node.layer)].flops += module.graph.problem(node).flops();
  }
  return costs;
}

}  // namespace convolt
