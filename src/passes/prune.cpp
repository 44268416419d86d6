#include "passes/prune.hpp"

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

std::vector<bool> needed_for(const Graph& graph, const std::vector<ValueId>& results) {
  std::vector<bool> live(graph.values.size());
  const auto mark = [&](const std::vector<ValueId>& values) {
    for (const ValueId value : values) {
      if (value != no_value) live[value] = true;
    }
  };
  mark(results);
  std::vector<bool> needed(graph.nodes.size());
  for (auto i = std::ssize(graph.nodes) - 1; i >= 0; --i) {
    const Node& node = graph.nodes[i];
    needed[i] = std::any_of(node.outputs.begin(), node.outputs.end(),
                            [&](ValueId value) { return value != no_value && live[value]; });
    if (needed[i]) mark(node.inputs);
  }
  return needed;
}

void prune(Graph& graph, const std::vector<ValueId>& results) {
  const std::vector<bool> needed = needed_for(graph, results);
  std::vector<Node> kept;
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (needed[i]) kept.push_back(std::move(graph.nodes[i]));
  }
  graph.nodes = std::move(kept);
}

bool has_one_reader(const Graph& graph, ValueId value) {
  int64_t readers = 0;
  for (const Node& node : graph.nodes) readers += std::ranges::count(node.inputs, value);
  return readers == 1 && !graph.values[value].is_bound();
}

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
