#include "frontends/onnx/export.hpp"

#include <algorithm>
#include <numeric>

#include "core/fail.hpp"
#include "formats/onnx/proto.hpp"
#include "formats/text_encoding.hpp"
#include "ir/onnx_graph.hpp"
#include "passes/lower.hpp"
#include "passes/prune.hpp"

namespace convolt {
namespace {

using onnx::Element;

Element element_for(DType dtype) {
  return is_floating(dtype) ? Element::f32 : dtype == DType::u8 ? Element::boolean : Element::i64;
}

ArrayForm form_of(const Module& module, const Port& port) {
  return port.form.value_or(
      ArrayForm{.shape = module.shape(port.value), .dtype = module.graph.type(port.value).dtype});
}

/// Whether any input has a batch, as all then do.
bool takes_batches(const Module& module) { return form_of(module, module.inputs[0]).has_batch; }

onnx::ValueInfo declare(const Module& module, const Port& port) {
  const ArrayForm form = form_of(module, port);
  return {port.name, element_for(form.dtype),
          takes_batches(module) ? with_batch(onnx::ValueInfo::open, form.shape) : form.shape};
}

std::string normalized(OnnxGraph& onnx, std::string x, int rank,
                       const Normalization& normalization) {
  onnx.set_scope("normalization");
  for (const auto& [op, values] :
       {std::pair{"Sub", normalization.mean}, {"Div", normalization.std}}) {
    if (values.empty()) continue;
    const Shape shape = with_batch(std::ssize(values), Shape(rank - 2, 1));
    x = onnx.add(op, {x, onnx.constant(Tensor::from(values, shape).to(DType::f32))});
  }
  if (!normalization.bgr) return x;
  return onnx.add("Gather", {x, onnx.integers({2, 1, 0})}, {{"axis", int64_t{1}}});
}

/// The input as the Module reads it.
std::string take(OnnxGraph& onnx, const Module& module, const Port& port,
                 const Normalization& normalization) {
  const ArrayForm form = form_of(module, port);
  std::string x = port.name;
  onnx.set_scope("input");
  if (!form.has_batch) return onnx.add("Reshape", {x, onnx.integers({1, -1})});
  if (form.channels_last) x = onnx.add("Transpose", {x}, {{"perm", Ints{0, 3, 1, 2}}});
  if (!is_floating(form.dtype)) return x;
  return normalized(onnx, x, module.graph.type(port.value).rank(), normalization);
}

void give(OnnxGraph& onnx, const Module& module, const Port& port, std::string y) {
  const ArrayForm form = form_of(module, port);
  onnx.set_scope("output");
  if (form.channels_last) {
    y = onnx.add("Transpose", {y}, {{"perm", Ints{0, 2, 3, 1}}});
  } else if (form.shape != module.shape(port.value) || !takes_batches(module)) {
    const Shape shape = takes_batches(module) ? with_batch(-1, form.shape) : form.shape;
    y = onnx.add("Reshape", {y, onnx.integers(shape)});
  }
  if (!is_floating(form.dtype))
    y = onnx.add("Cast", {y}, {{"to", static_cast<int64_t>(element_for(form.dtype))}});
  onnx.publish(y, port.name);
}

onnx::NodeProto to_proto(const OnnxGraph::Operation& operation) {
  onnx::NodeProto node{as_utf8(operation.outputs[0]), operation.op};
  for (const std::string& name : operation.inputs) node.inputs.push_back(as_utf8(name));
  for (const std::string& name : operation.outputs) node.outputs.push_back(as_utf8(name));
  const auto to_attribute = []<class T>(const T& value) -> onnx::Attribute {
    return std::conditional_t<std::is_same_v<T, bool>, int64_t, T>(value);
  };
  for (const auto& [key, value] : operation.attributes.entries())
    node.attributes[key] = std::visit(to_attribute, value);
  return node;
}

std::string serialize(const OnnxGraph& graph, const Module& module,
                      const std::map<std::string, std::string>& metadata) {
  onnx::ModelProto model{"Convolt", CONVOLT_VERSION, 8, OnnxGraph::opset, {}, metadata};
  for (const OnnxGraph::Operation& operation : graph.operations())
    model.graph.nodes.push_back(to_proto(operation));
  for (const auto& [name, values] : graph.constants())
    model.graph.initializers.push_back({as_utf8(name), element_for(values.dtype()), values});
  for (const Port& port : module.inputs) model.graph.inputs.push_back(declare(module, port));
  for (const Port& port : module.outputs) model.graph.outputs.push_back(declare(module, port));
  return onnx::serialize(model);
}

}  // namespace

std::string to_onnx(const Module& module,
                    const std::function<Tensor(const std::string&)>& parameter,
                    const Normalization& normalization,
                    const std::map<std::string, std::string>& metadata) {
  OnnxGraph onnx;
  Graph graph;
  ValueIds inputs;
  OnnxNames names;  // By value.
  for (const Port& port : module.inputs) {
    inputs.push_back(graph.add_value(module.graph.type(port.value)));
    names.push_back(take(onnx, module, port, normalization));
  }
  onnx.set_batch_source(names[0]);
  const ValueIds results = lowered_values(lower(graph, module, inputs, {}), module.output_values());
  prune(graph, results);
  names.resize(graph.values.size());

  const auto add_bound = [&](const std::string& binding) {
    if (module.constants.contains(binding)) return onnx.constant(module.constants.at(binding));
    // A parameter that is called as its layer is leaves that name to an output.
    const bool is_taken = std::ranges::count(module.outputs, binding, &Port::name) > 0;
    return onnx.constant(parameter(binding), is_taken ? "" : binding);
  };
  for (const Node& node : graph.nodes) {
    if (node.op->onnx == nullptr) {
      fail(ErrorCode::invalid_model, "{} can't be exported: ONNX has no form of '{}'",
           module.layer(node.layer).describe(), node.op->name);
    }
    onnx.set_scope(node.layer);
    OnnxNames operands;
    for (const ValueId input : node.inputs) {
      if (input == no_value) continue;
      if (names[input].empty()) names[input] = add_bound(graph.values[input].binding);
      operands.push_back(names[input]);
    }
    for (int slot = 0;
         const std::string& name : node.op->onnx(onnx, graph.problem(node), operands)) {
      names[node.output(slot++)] = name;
    }
  }
  for (std::size_t i = 0; i < results.size(); ++i)
    give(onnx, module, module.outputs[i], names[results[i]]);
  return serialize(onnx, module, metadata);
}

}  // namespace convolt
