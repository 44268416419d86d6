#include "passes/settle_module.hpp"

#include <algorithm>
#include <set>

#include "passes/prune.hpp"

namespace convolt {
namespace {

void settle_bound_values(Module& module) {
  std::map<std::string, std::string> readers;  // By binding.
  for (const Node& node : module.graph.nodes) {
    for (const ValueId input : node.inputs)
      readers.emplace(module.graph.values[input].binding, node.layer);
  }
  for (Value& value : module.graph.values) {
    if (!readers.contains(value.binding)) value.binding.clear();
  }
  std::erase_if(module.constants,
                [&](const auto& entry) { return !readers.contains(entry.first); });
  std::erase_if(module.parameters,
                [&](const ParameterDef& def) { return !readers.contains(def.name); });
  for (ParameterDef& def : module.parameters) def.layer = readers[def.name];
}

void settle_layers(Module& module) {
  const Graph& graph = module.graph;
  std::vector<const ModuleLayer*> makers(graph.values.size());
  for (const Node& node : graph.nodes) {
    ModuleLayer& layer = module.layers[module.layer_places.at(node.layer)];
    for (const ValueId input : node.inputs) {
      const bool is_own = graph.values[input].is_bound() || makers[input] == &layer;
      if (!is_own && std::ranges::count(layer.inputs, input) == 0) layer.inputs.push_back(input);
    }
    layer.outputs = node.outputs;
    for (const ValueId output : node.outputs) makers[output] = &layer;
  }
  std::erase_if(module.layers, [](const ModuleLayer& layer) { return layer.outputs.empty(); });
  module.layer_places.clear();
  for (ModuleLayer& layer : module.layers) {
    if (layer.inputs.empty()) layer.inputs = {module.inputs[0].value};
    module.layer_places.emplace(layer.name, module.layer_places.size());
  }
}

void settle_names(Module& module) {
  std::set<ValueId> computed;
  for (const Port& input : module.inputs) computed.insert(input.value);
  for (const Node& node : module.graph.nodes)
    computed.insert(node.outputs.begin(), node.outputs.end());
  std::erase_if(module.names, [&](const auto& entry) { return !computed.contains(entry.second); });
  for (const ModuleLayer& layer : module.layers) module.names.emplace(layer.name, layer.outputs[0]);
}

}  // namespace

void settle_module(Module& module) {
  prune(module.graph, module.output_values());
  settle_bound_values(module);
  // Even a Module that only passes its input on has a layer, for errors to name.
  const ModuleLayer last = module.layers.back();
  settle_layers(module);
  if (module.layers.empty()) {
    module.layers.push_back(
        {last.name, last.type, last.origin, {module.inputs[0].value}, module.output_values()});
    module.layer_places[last.name] = 0;
  }
  settle_names(module);
}

}  // namespace convolt
