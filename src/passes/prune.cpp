#include "passes/prune.hpp"

#include <algorithm>
#include <utility>

namespace convolt {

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

}  // namespace convolt
