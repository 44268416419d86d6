#include "passes/autodiff.hpp"

#include "core/fail.hpp"
#include "ir/backprop.hpp"
#include "ops/tensor/join.hpp"

namespace convolt {
namespace {

/// For each value, whether it depends on a source. Only a node's first output passes that on.
std::vector<bool> depend_on(const Graph& graph, const std::vector<ValueId>& sources) {
  std::vector<bool> depends(graph.values.size());
  for (const ValueId source : sources) depends[source] = true;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input != no_value && depends[input]) depends[node.output()] = true;
    }
  }
  return depends;
}

/// The parts of each value's gradient, one from each of its readers.
class Gradients {
 public:
  explicit Gradients(Graph& graph) : graph_(graph), parts_(graph.values.size()) {}

  void contribute(ValueId value, ValueId part) {
    if (part != no_value) parts_[value].push_back(part);
  }

  /// Adds the nodes that sum the parts, as late as possible so that their reader can absorb them.
  ValueId total(ValueId value, const std::string& layer) {
    std::vector<ValueId>& parts = parts_[value];
    while (parts.size() > 1) {
      const ValueId sum = graph_.add_value(graph_.type(value));
      graph_.nodes.push_back(
          {&add_op, {}, {parts.end() - 2, parts.end()}, {sum}, Segment::backward, layer});
      parts.pop_back();
      parts.back() = sum;
    }
    return parts.empty() ? no_value : parts[0];
  }

 private:
  Graph& graph_;
  std::vector<std::vector<ValueId>> parts_;
};

}  // namespace

std::vector<ValueId> differentiate(Graph& graph, ValueId output, ValueId output_gradient,
                                   const std::vector<ValueId>& sources) {
  const std::vector<bool> wanted = depend_on(graph, sources);
  Gradients gradients(graph);
  gradients.contribute(output, output_gradient);

  for (auto i = std::ssize(graph.nodes) - 1; i >= 0; --i) {
    const Node node = graph.nodes[i];
    std::vector<bool> wants;
    bool wants_any = false;
    for (const ValueId input : node.inputs) {
      wants.push_back(input != no_value && wanted[input]);
      wants_any = wants_any || wants.back();
    }
    if (node.segment != Segment::forward || !wants_any) continue;
    const ValueId dy = gradients.total(node.output(), node.layer);
    if (dy == no_value) continue;
    if (node.op->gradient == nullptr) {
      fail(ErrorCode::internal, "'{}' has no gradient", node.op->name);
    }
    Backprop backprop(graph, node, dy, wants);
    node.op->gradient(backprop);
    for (int slot = 0; slot < std::ssize(wants); ++slot) {
      gradients.contribute(node.input(slot), backprop.input_gradients()[slot]);
    }
  }

  std::vector<ValueId> results;
  results.reserve(sources.size());
  for (const ValueId source : sources) results.push_back(gradients.total(source, {}));
  return results;
}

}  // namespace convolt
