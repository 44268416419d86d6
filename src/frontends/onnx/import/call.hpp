#pragma once

#include "core/registry.hpp"
#include "frontends/onnx/import/batch_trial.hpp"
#include "frontends/onnx/import/scope.hpp"

namespace convolt::onnx {

/// What the rules of all nodes of a graph share.
struct Translation {
  Assembler assembler;
  Scope scope;
  int64_t opset;
  bool is_one_example;      ///< Otherwise any axis may be that of a batch.
  const BatchTrial* trial;  ///< May be null.
  /// The nodes whose work a rule has done along with its own.
  std::set<const NodeProto*> absorbed;
  std::set<const NodeProto*> idle;  ///< As in `BatchTrial`.
  /// The first node that says it is in training mode.
  std::string training_node;
  /// Translates a subgraph, and returns its outputs.
  std::function<OperandList(const GraphProto&)> inline_graph;
};

/// One node, as its rule reads it. It notes what has been read, so that nothing can be ignored.
class Call {
 public:
  Call(Translation& shared, const NodeProto& own)
      : translation(shared), assembler(shared.assembler), node(own) {}

  Translation& translation;
  Assembler& assembler;
  const NodeProto& node;

  int64_t opset() const { return translation.opset; }

  /// In lower case, as formulas are called.
  std::string name() const;

  bool has_input(int slot);
  const Operand& input(int slot = 0);

  /// All of them. A constant that repeats itself for each example of a baked-in batch has just one.
  OperandList inputs();

  /// Refuses an operand that depends on the model's inputs.
  const Operand& constant(int slot);

  /// A constant with one element.
  double scalar(int slot);

  bool has(std::string_view attribute) const { return node.attributes.contains(attribute); }

  /// An attribute, which must be there.
  template <class T>
  T get(std::string_view attribute) {
    const T* value = std::get_if<T>(&find(attribute));
    if (value == nullptr) refuse("the attribute '{}' has the wrong type", attribute);
    return *value;
  }

  int64_t integer(std::string_view attribute, int64_t fallback);
  bool flag(std::string_view attribute, bool fallback = false);
  double number(std::string_view attribute, double fallback);

  /// One of `choices`, and by default the first.
  std::string choice(std::string_view attribute, const std::vector<std::string>& choices);

  /// A list that is an attribute before operator set `since`, and from then on an input.
  std::optional<Ints> list(std::string_view attribute, int slot, int64_t since);

  /// For an attribute that changes nothing in what Convolt computes.
  void accept(std::string_view attribute) { read_.emplace(attribute); }

  /// Whether anything reads this output.
  bool wants(int slot) const;

  /// For a node whose input `slot` says what shape its output has. Null unless that has a batch of
  /// several baked in, so that the rule must take the shape from here.
  const Batched* baked_batch(int slot);

  /// Says that the node computes what it would in training, also in inference.
  void note_training_mode();

  /// Refuses an attribute or an input that the rule hasn't read, and an output beyond `count`.
  void finish(std::size_t count) const;

  /// Refuses a node that gives one example something else than it gave each one of the trial, as it
  /// does if it computes with the size of the batch.
  void hold_to_trial(const OperandList& results);

 private:
  const Attribute& find(std::string_view attribute);
  const Batched* batched() const;

  std::set<std::string, std::less<>> read_;
  std::size_t inputs_read_ = 0;
  int shape_slot_ = -1;
};

/// "node 'conv1'", by its name or else by its output's.
std::string describe(const NodeProto& node);

/// How one of ONNX's operators is imported. It returns the node's outputs.
struct Rule {
  std::string_view op;
  OperandList (*apply)(Call& call);

  std::string_view key() const { return op; }
};

/// Every operator that can be imported. The files of rules/ add to it.
using Rules = Registered<Rule>;

}  // namespace convolt::onnx
