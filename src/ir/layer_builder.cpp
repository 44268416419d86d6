#include "ir/layer_builder.hpp"

namespace convolt {

LayerBuilder::LayerBuilder(Graph& graph, std::vector<ParameterDef>& parameters, std::string name,
                           int index, bool training, DType dtype)
    : graph_(graph),
      parameters_(parameters),
      name_(std::move(name)),
      index_(index),
      training_(training),
      dtype_(dtype) {}

ValueId LayerBuilder::parameter(std::string_view name, const TensorType& type, double low,
                                double high) {
  element_count(type.shape);  // Refuses an absurd size while the layer can still be named.
  parameters_.push_back({name_ + "." + std::string(name), type, true, static_cast<float>(low),
                         static_cast<float>(high)});
  return graph_.add_value(type, parameters_.back().name);
}

ValueId LayerBuilder::statistic(std::string_view name, const TensorType& type, double initial) {
  const ValueId value = parameter(name, type, initial, initial);
  parameters_.back().trainable = false;
  if (training_) graph_.values[value].binding = pending_binding(parameters_.back().name);
  return value;
}

ValueId LayerBuilder::add(const OpDef& op, Attrs attrs, std::vector<ValueId> inputs,
                          TensorType output, const std::vector<ValueId>& more_outputs) {
  element_count(output.shape);
  std::vector<ValueId> outputs{graph_.add_value(std::move(output))};
  outputs.insert(outputs.end(), more_outputs.begin(), more_outputs.end());
  graph_.nodes.push_back(
      {&op, std::move(attrs), std::move(inputs), outputs, Segment::forward, name_});
  return outputs[0];
}

}  // namespace convolt
