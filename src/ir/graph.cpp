#include "ir/graph.hpp"

#include <fmt/core.h>

namespace convolt {
namespace {

void set_slot(std::vector<ValueId>& operands, int slot, ValueId value) {
  if (slot >= std::ssize(operands)) operands.resize(slot + 1, no_value);
  operands[slot] = value;
}

std::vector<TensorType> types_of(const Graph& graph, const std::vector<ValueId>& operands) {
  std::vector<TensorType> types;
  types.reserve(operands.size());
  for (const ValueId value : operands) types.push_back(graph.type(value));
  while (!types.empty() && !types.back().present()) types.pop_back();
  return types;
}

std::string names_of(const Graph& graph, const std::vector<ValueId>& operands) {
  std::string text;
  for (const ValueId value : operands) {
    if (!text.empty()) text += ", ";
    if (value == no_value) {
      text += '-';
    } else {
      const Value& known = graph.values[value];
      text += known.is_bound() ? known.binding : fmt::format("%{}", value);
    }
  }
  return text;
}

}  // namespace

void Node::set_input(int slot, ValueId value) { set_slot(inputs, slot, value); }

void Node::set_output(int slot, ValueId value) { set_slot(outputs, slot, value); }

ValueId Graph::add_value(TensorType type, std::string binding) {
  values.push_back({std::move(type), std::move(binding)});
  return static_cast<ValueId>(values.size()) - 1;
}

ValueId Graph::bound(const std::string& binding, const TensorType& type) {
  for (ValueId value = 0; value < std::ssize(values); ++value) {
    if (values[value].binding == binding) return value;
  }
  return add_value(type, binding);
}

TensorType Graph::type(ValueId value) const {
  return value == no_value ? TensorType{} : values[value].type;
}

void Graph::infer_outputs(Node& node) {
  node.outputs.clear();
  for (TensorType& inferred : node.op->infer(problem(node))) {
    element_count(inferred.shape);  // Refuses an absurd size.
    node.outputs.push_back(add_value(std::move(inferred)));
  }
}

Problem Graph::problem(const Node& node) const {
  return {node.op, node.attrs, types_of(*this, node.inputs), types_of(*this, node.outputs)};
}

std::string to_string(const Graph& graph) {
  std::string text;
  for (const Node& node : graph.nodes) {
    text += fmt::format("{} = {}({}) {{{}}}\n", names_of(graph, node.outputs), node.op->name,
                        names_of(graph, node.inputs), to_string(node.attrs));
  }
  return text;
}

}  // namespace convolt
