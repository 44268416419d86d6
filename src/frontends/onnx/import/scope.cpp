#include "frontends/onnx/import/scope.hpp"

#include "formats/text_encoding.hpp"

namespace convolt::onnx {
namespace {

template <class Visitor>
void for_each_subgraph(const NodeProto& node, const Visitor& visit) {
  for (const auto& [name, attribute] : node.attributes) {
    if (const auto* graph = std::get_if<std::shared_ptr<const GraphProto>>(&attribute))
      visit(**graph);
  }
}

std::map<std::string, std::size_t> producers_in(const GraphProto& graph) {
  std::set<std::string_view> given;
  for (const TensorProto& tensor : graph.initializers) given.insert(tensor.name);
  for (const ValueInfo& input : graph.inputs) given.insert(input.name);
  std::map<std::string, std::size_t> producers;
  for (std::size_t i = 0; i < graph.nodes.size(); ++i) {
    for (const std::string& name : graph.nodes[i].outputs) {
      if (!name.empty() && (given.contains(name) || !producers.emplace(name, i).second))
        refuse("the tensor '{}' is defined twice", printable(name));
    }
  }
  return producers;
}

}  // namespace

std::vector<std::string> names_read_by(const NodeProto& node) {
  std::vector<std::string> names = node.inputs;
  for_each_subgraph(node, [&](const GraphProto& graph) {
    std::set<std::string> read;
    for (const ValueInfo& output : graph.outputs) read.insert(output.name);
    for (const NodeProto& inner : graph.nodes) {
      for (const std::string& name : names_read_by(inner)) read.insert(name);
    }
    for (const auto& [name, place] : producers_in(graph)) read.erase(name);
    for (const TensorProto& tensor : graph.initializers) read.erase(tensor.name);
    for (const ValueInfo& input : graph.inputs) read.erase(input.name);
    names.insert(names.end(), read.begin(), read.end());
  });
  std::erase(names, "");
  return names;
}

std::vector<const NodeProto*> nodes_in_order(const GraphProto& graph) {
  const std::map<std::string, std::size_t> producers = producers_in(graph);
  struct Links {
    bool is_needed = false;
    int waits = 0;
    std::vector<std::size_t> readers;
  };
  std::vector<Links> links(graph.nodes.size());
  std::vector<std::size_t> needed;
  const auto need = [&](const std::string& name) -> Links* {
    const auto found = producers.find(name);
    if (found == producers.end()) return nullptr;
    if (!std::exchange(links[found->second].is_needed, true)) needed.push_back(found->second);
    return &links[found->second];
  };
  for (const ValueInfo& output : graph.outputs) need(output.name);
  std::set<std::size_t> ready;
  while (!needed.empty()) {
    const std::size_t reader = needed.back();
    needed.pop_back();
    for (const std::string& name : names_read_by(graph.nodes[reader])) {
      if (Links* producer = need(name)) {
        producer->readers.push_back(reader);
        ++links[reader].waits;
      }
    }
    if (links[reader].waits == 0) ready.insert(reader);
  }

  // The first that is ready goes first, so that a sorted graph keeps its order.
  std::vector<const NodeProto*> nodes;
  while (!ready.empty()) {
    const std::size_t next = ready.extract(ready.begin()).value();
    nodes.push_back(&graph.nodes[next]);
    for (const std::size_t reader : links[next].readers) {
      if (--links[reader].waits == 0) ready.insert(reader);
    }
  }
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (links[i].waits > 0) {
      refuse("the graph has a cycle, on which the tensor '{}' depends",
             printable(graph.nodes[i].outputs[0]));
    }
  }
  return nodes;
}

Operand constant_of(const TensorProto& tensor) {
  if (type_of(tensor.element).bytes == 0)
    refuse("ONNX's element type {} isn't supported", static_cast<int>(tensor.element));
  return Operand::constant(tensor.values, is_floating(tensor.values.dtype())   ? Kind::floating
                                          : tensor.element == Element::boolean ? Kind::boolean
                                                                               : Kind::integer);
}

Scope::Scope(const GraphProto& graph) {
  add_initializers(graph);
  note_readers(graph, true);
  for (const NodeProto& node : graph.nodes) main_nodes_.insert(&node);
}

void Scope::define(const std::string& name, Operand operand) {
  operands_[name] = std::move(operand);
  producers_.erase(name);
}

void Scope::define(const std::string& name, Operand operand, const NodeProto& producer) {
  define(name, std::move(operand));
  if (main_nodes_.contains(&producer)) producers_[name] = &producer;
}

void Scope::note_readers(const GraphProto& graph, bool is_main) {
  const auto note = [&](const std::string& name, const NodeProto* reader) {
    if (!readers_.emplace(name, reader).second) readers_[name] = nullptr;
  };
  for (const ValueInfo& output : graph.outputs) note(output.name, nullptr);
  for (const NodeProto& node : graph.nodes) {
    for (const std::string& name : node.inputs) note(name, is_main ? &node : nullptr);
    for_each_subgraph(node, [&](const GraphProto& inner) { note_readers(inner, false); });
  }
}

void Scope::add_initializers(const GraphProto& graph) {
  for (const TensorProto& tensor : graph.initializers) {
    if (type_of(tensor.element).bytes == 0) continue;
    Operand operand = constant_of(tensor);
    operand.source = tensor.name;
    operand.source_shape = operand.shape;
    define(tensor.name, std::move(operand));
  }
}

const Operand* Scope::find(const std::string& name) const {
  const auto found = operands_.find(name);
  return found != operands_.end() ? &found->second : nullptr;
}

const NodeProto* Scope::producer(const std::string& name) const {
  const auto found = producers_.find(name);
  return found != producers_.end() ? found->second : nullptr;
}

const NodeProto* Scope::sole_reader(const std::string& name) const {
  const auto found = readers_.find(name);
  return found != readers_.end() ? found->second : nullptr;
}

}  // namespace convolt::onnx
