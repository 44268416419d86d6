#include "passes/lower.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "ir/layer_builder.hpp"

namespace convolt {

Lowered lower(Graph& graph, std::span<const Layer> layers, ValueId input, bool training,
              DType dtype) {
  const bool indices = graph.type(input).dtype == DType::i32;
  Lowered result;
  for (const Layer& layer : layers) {
    std::vector<ValueId> inputs;
    inputs.reserve(layer.inputs.size());
    for (const int source : layer.inputs) {
      inputs.push_back(source == Layer::model_input ? input : result.outputs.at(source));
    }
    const auto index = static_cast<int>(result.outputs.size());
    LayerBuilder builder(graph, result.parameters, layer.name, index, training && !layer.fixed,
                         indices ? dtype : graph.type(input).dtype);
    try {
      if (indices && layer.def->name != "embedding" && std::ranges::count(inputs, input) > 0) {
        fail(ErrorCode::invalid_model, "the input is indices, which only an embedding can read");
      }
      result.outputs.push_back(layer.def->build(builder, layer.keys, inputs));
    } catch (const Error& error) {
      fail_in(fmt::format("{}: layer '{}' ({})", layer.origin, layer.name, layer.def->name), error);
    }
  }
  return result;
}

}  // namespace convolt
