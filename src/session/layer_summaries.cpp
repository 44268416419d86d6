#include "session/layer_summaries.hpp"

#include <map>

namespace convolt {

std::vector<LayerSummary> describe_layers(const Blueprint& blueprint) {
  const Blueprint::Traced traced = blueprint.trace();
  std::map<std::string, LayerSummary> totals;
  for (const ParameterDef& def : traced.parameters) {
    if (def.trainable)
      totals[def.name.substr(0, def.name.rfind('.'))].parameters += def.type.size();
  }
  for (const Node& node : traced.graph.nodes) {
    totals[node.layer].flops += traced.graph.problem(node).flops();
  }
  std::vector<LayerSummary> layers;
  for (const Layer& layer : blueprint.layers) {
    const Shape shape = traced.graph.type(traced.outputs[layers.size()]).shape;
    layers.push_back({layer.name, std::string(layer.def->name), without_batch(shape),
                      totals[layer.name].parameters, totals[layer.name].flops});
  }
  return layers;
}

}  // namespace convolt
