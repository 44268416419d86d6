#include "passes/node_order.hpp"

#include <algorithm>
#include <utility>

#include "core/fail.hpp"

namespace convolt {
namespace {

/// Which values exist so far, as the nodes of a graph run.
class Progress {
 public:
  explicit Progress(const Graph& graph) {
    for (const Value& value : graph.values) exists_.push_back(value.is_bound());
  }

  /// Runs the node if all of its inputs exist.
  bool tries(const Node& node) {
    const auto exists = [&](ValueId value) { return value == no_value || exists_[value]; };
    if (!std::ranges::all_of(node.inputs, exists)) return false;
    for (const ValueId output : node.outputs) {
      if (output != no_value) exists_[output] = true;
    }
    return true;
  }

 private:
  std::vector<bool> exists_;
};

}  // namespace

void delay_early_readers(Graph& graph) {
  Progress progress(graph);
  std::vector<Node> waiting;
  for (Node& next : std::exchange(graph.nodes, {})) {
    (progress.tries(next) ? graph.nodes : waiting).push_back(std::move(next));
    for (Node& node : std::exchange(waiting, {}))
      (progress.tries(node) ? graph.nodes : waiting).push_back(std::move(node));
  }
  graph.nodes.insert(graph.nodes.end(), waiting.begin(), waiting.end());
}

void check_order(const Graph& graph) {
  Progress progress(graph);
  for (const Node& node : graph.nodes) {
    if (progress.tries(node)) continue;
    fail(ErrorCode::internal, "'{}' of layer '{}' reads a value before it is written",
         node.op->name, node.layer);
  }
}

void sort_by_segment(Graph& graph) {
  std::stable_sort(graph.nodes.begin(), graph.nodes.end(),
                   [](const Node& a, const Node& b) { return a.segment < b.segment; });
}

}  // namespace convolt
