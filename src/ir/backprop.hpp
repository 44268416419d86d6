#pragma once

#include "ir/graph.hpp"

namespace convolt {

/// What an operator's `gradient` works through: one forward node, the gradients of its
/// results, and a way to add the nodes that turn those into its inputs' gradients.
class Backprop {
 public:
  /// `wanted` says for each input slot whether anything needs its gradient.
  Backprop(Graph& graph, Node node, ValueIds output_gradients, std::vector<bool> wanted);

  Graph& graph() { return graph_; }
  const Node& node() const { return node_; }
  const Attrs& attrs() const { return node_.attrs; }

  /// Of an operator with several results, one that nothing depends on has `no_value`.
  ValueId output_gradient(int slot = 0) const { return output_gradients_[slot]; }

  bool wants(int slot) const { return slot < std::ssize(wanted_) && wanted_[slot]; }

  /// The value that a new node has to write input `slot`'s gradient to; `no_value` if that isn't
  /// wanted.
  ValueId gradient_for(int slot);

  /// The same, but a temporary if that isn't wanted: for a node that can't leave it out.
  ValueId room_for_gradient(int slot) {
    return wants(slot) ? gradient_for(slot) : temporary_like(node_.input(slot));
  }

  /// Makes an existing value the gradient of input `slot`.
  void pass_on(int slot, ValueId gradient);

  ValueId temporary_like(ValueId value) { return graph_.add_value(graph_.type(value)); }

  /// Adds a node to the backward pass, unless all of its outputs are `no_value`.
  void add(const OpDef& op, Attrs attrs, std::vector<ValueId> inputs, std::vector<ValueId> outputs);

  /// By input slot.
  const std::vector<ValueId>& input_gradients() const { return gradients_; }

 private:
  Graph& graph_;
  Node node_;
  ValueIds output_gradients_;
  std::vector<bool> wanted_;
  std::vector<ValueId> gradients_;
};

}  // namespace convolt
