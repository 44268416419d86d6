#pragma once

#include <set>

#include "formats/onnx/proto.hpp"
#include "frontends/onnx/import/operand.hpp"

namespace convolt::onnx {

/// The nodes that the graph's outputs need, each after those that it reads. Refuses a cycle, and a
/// name that is defined twice.
std::vector<const NodeProto*> nodes_in_order(const GraphProto& graph);

/// The names that a node reads, with those that its subgraphs take from outside.
std::vector<std::string> names_read_by(const NodeProto& node);

/// The tensors of a graph by their names, and who makes and reads them.
class Scope {
 public:
  /// It starts with the initializers.
  explicit Scope(const GraphProto& graph);

  /// For a subgraph's.
  void add_initializers(const GraphProto& graph);

  void define(const std::string& name, Operand operand);
  void define(const std::string& name, Operand operand, const NodeProto& producer);

  /// Null if it hasn't been defined, or is an initializer of an unknown type.
  const Operand* find(const std::string& name) const;

  const std::map<std::string, Operand>& operands() const { return operands_; }

  /// Null unless it is a node of the main graph that has been translated.
  const NodeProto* producer(const std::string& name) const;

  /// Null unless just one node of the main graph reads it, once, and it is no output.
  const NodeProto* sole_reader(const std::string& name) const;

  bool is_read(const std::string& name) const { return readers_.contains(name); }

 private:
  void note_readers(const GraphProto& graph, bool is_main);

  std::set<const NodeProto*> main_nodes_;
  std::map<std::string, Operand> operands_;
  std::map<std::string, const NodeProto*> producers_;
  std::map<std::string, const NodeProto*> readers_;
};

/// Refuses one of an unknown type.
Operand constant_of(const TensorProto& tensor);

}  // namespace convolt::onnx
