#include "passes/lower.hpp"

#include <algorithm>
#include "core/fail.hpp"

namespace convolt {

ValueIds lower(Graph& graph, const Module& module, const ValueIds& inputs,
               const LowerOptions& options) {
  ValueIds lowered(module.graph.values.size(), no_value);
  for (std::size_t i = 0; i < inputs.size(); ++i) lowered[module.inputs[i].value] = inputs[i];

  std::vector<bool> is_fixed(lowered.size());
  auto def = module.parameters.begin();
  for (std::size_t value = 0; value < lowered.size(); ++value) {
    const auto& [type, binding] = module.graph.values[value];
    if (binding.empty()) continue;
    if (module.constants.contains(binding)) {
      lowered[value] = graph.add_value(type, binding);
      continue;
    }
    is_fixed[value] = options.fixed.contains(def->layer);
    const bool changes = options.training && !def->is_trainable() && !is_fixed[value];
    lowered[value] = graph.add_value(def->in_precision(options.dtype).type,
                                     changes ? pending_binding(def->name) : def->name);
    ++def;
  }

  for (const Node& original : module.graph.nodes) {
    Node node = original;
    node.inputs = lowered_values(lowered, original.inputs);
    const bool training =
        options.training && std::ranges::none_of(original.inputs, [&](ValueId value) {
          return value != no_value && is_fixed[value];
        });
    try {
      graph.infer_outputs(node);
      if (node.op->specialize != nullptr)
        node.op->specialize({graph, node, training, options.dtype});
    } catch (const Error& error) {
      fail_in(module.layer(node.layer).describe(), error);
    }
    for (int slot = 0; slot < std::ssize(original.outputs); ++slot) {
      lowered[original.outputs[slot]] = node.op != nullptr ? node.output(slot) : node.input();
    }
    if (node.op != nullptr) graph.nodes.push_back(std::move(node));
  }
  return lowered;
}

ValueIds lowered_values(const ValueIds& lowered, const ValueIds& values) {
  ValueIds result = values;
  for (ValueId& value : result) {
    if (value != no_value) value = lowered[value];
  }
  return result;
}

bool can_train_at(const Module& module, int64_t batch) {
  Graph graph;
  ValueIds inputs;
  for (const Port& port : module.inputs) {
    inputs.push_back(graph.add_value(module.input_type(port, batch, DType::f32)));
  }
  try {
    lower(graph, module, inputs, {.training = true});
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace convolt
