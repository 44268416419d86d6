#include "frontends/onnx/export.hpp"

#include <algorithm>

#include "core/fail.hpp"
#include "frontends/onnx/serialize.hpp"
#include "passes/lower.hpp"
#include "passes/prune.hpp"

namespace convolt {
namespace {

std::string normalized(OnnxGraph& onnx, const OnnxPort& input, const Normalization& normalization) {
  onnx.set_scope("normalization");
  std::string x = input.name;
  for (const auto& [op, values] :
       {std::pair{"Sub", normalization.mean}, {"Div", normalization.std}}) {
    if (values.empty() || !is_floating(input.dtype)) continue;
    Shape shape(input.shape.size(), 1);
    shape[0] = std::ssize(values);
    x = onnx.add(op, {x, onnx.constant(Tensor::from(values, shape).to(DType::f32))});
  }
  return x;
}

}  // namespace

std::string to_onnx(const Module& module,
                    const std::function<Tensor(const std::string&)>& parameter,
                    const Normalization& normalization,
                    const std::map<std::string, std::string>& metadata) {
  OnnxGraph onnx;
  Graph graph;
  ValueIds input_values;
  std::vector<OnnxPort> inputs;
  OnnxNames names;  // By value.
  for (const Port& port : module.inputs) {
    const TensorType type = module.graph.type(port.value);
    input_values.push_back(graph.add_value(type));
    inputs.push_back({port.name, type.dtype, without_batch(type.shape)});
    names.push_back(normalized(onnx, inputs.back(), normalization));
  }
  const ValueIds results =
      lowered_values(lower(graph, module, input_values, {}), module.output_values());
  prune(graph, results);
  names.resize(graph.values.size());

  for (const Node& node : graph.nodes) {
    if (node.op->onnx == nullptr) {
      fail(ErrorCode::invalid_model, "{} can't be exported: ONNX has no form of '{}'",
           module.layer(node.layer).describe(), node.op->name);
    }
    onnx.set_scope(node.layer);
    OnnxNames operands;
    for (const ValueId input : node.inputs) {
      if (input == no_value) continue;
      const std::string& binding = graph.values[input].binding;
      // A parameter that is called as its layer is leaves that name to an output.
      const bool is_taken = std::ranges::count(module.outputs, binding, &Port::name) > 0;
      if (names[input].empty())
        names[input] = onnx.constant(parameter(binding), is_taken ? "" : binding);
      operands.push_back(names[input]);
    }
    for (int slot = 0;
         const std::string& name : node.op->onnx(onnx, graph.problem(node), operands)) {
      names[node.output(slot++)] = name;
    }
  }

  std::vector<OnnxPort> outputs;
  for (const Port& port : module.outputs) {
    onnx.publish(names[results[outputs.size()]], port.name);
    outputs.push_back(
        {port.name, graph.type(results[outputs.size()]).dtype, module.shape(port.value)});
  }
  return serialize_onnx(onnx, inputs, outputs, metadata);
}

}  // namespace convolt
