#include "passes/recompute.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "ops/formula/formula.hpp"
#include "ops/nn/batch_norm.hpp"
#include "ops/nn/dropout.hpp"

namespace convolt {
namespace {

/// A node that gives the outputs of `node` again, bit for bit, and changes nothing else. Of a batch
/// norm it gives only the first.
std::optional<Node> repetition_of(const Graph& graph, Node node) {
  if (node.op == &batch_norm_op) {
    node.op = &batch_norm_inference_op;
    node.set_input(BatchNorm::earlier_moments, node.output(BatchNorm::moments));
    for (const int slot : {BatchNorm::running_mean, BatchNorm::running_var, BatchNorm::sums}) {
      node.set_input(slot, no_value);
    }
  } else if (node.op != &dropout_op && !graph.problem(node).formula()) {
    return {};
  }
  if (node.op != &formula_op) node.outputs.resize(1);
  node.segment = Segment::backward;
  return node;
}

/// Sums are too small to be worth a pass over what they came from.
bool is_worth_dropping(const Graph& graph, const Node& node, ValueId output) {
  const auto is_larger = [&](ValueId input) {
    return graph.type(input).size() > graph.type(output).size();
  };
  return node.op == &dropout_op || std::ranges::none_of(node.inputs, is_larger);
}

class Rewriter {
 public:
  explicit Rewriter(Graph& graph)
      : graph_(graph), recipes_(graph.values.size()), copies_(graph.values.size(), no_value) {
    std::vector<bool> at_hand(graph.values.size());
    for (const Node& node : graph.nodes) {
      for (const ValueId input : node.inputs) {
        if (input != no_value && node.segment == Segment::backward) at_hand[input] = true;
      }
    }
    const auto can_be_had = [&](ValueId value) {
      return value == no_value || at_hand[value] || graph.values[value].is_bound();
    };
    for (const Node& node : graph.nodes) {
      if (node.segment != Segment::forward) continue;
      const std::optional<Node> again = repetition_of(graph, node);
      if (!again || !std::ranges::all_of(again->inputs, can_be_had)) continue;
      for (const ValueId output : again->outputs) {
        if (!is_worth_dropping(graph, *again, output)) continue;
        recipes_[output] = again;
        at_hand[output] = true;
      }
    }
  }

  void run() {
    for (Node node : graph_.nodes) {
      if (node.segment == Segment::backward) read_copies(node);
      nodes_.push_back(std::move(node));
    }
    graph_.nodes = std::move(nodes_);
  }

 private:
  /// Adds the nodes that make them, unless an earlier reader has.
  void read_copies(Node& reader) {
    for (ValueId& input : reader.inputs) {
      if (input == no_value) continue;
      const std::optional<Node>& recipe = recipes_[input];
      if (!recipe) continue;
      if (copies_[input] == no_value) {
        Node again = *recipe;
        read_copies(again);
        for (ValueId& output : again.outputs) {
          const ValueId original = std::exchange(output, graph_.add_value(graph_.type(output)));
          copies_[original] = output;
        }
        nodes_.push_back(std::move(again));
      }
      input = copies_[input];
    }
  }

  Graph& graph_;
  std::vector<std::optional<Node>> recipes_;  ///< By the value that they make.
  std::vector<ValueId> copies_;
  std::vector<Node> nodes_;
};

}  // namespace

void recompute(Graph& graph) { Rewriter(graph).run(); }

}  // namespace convolt
