#include "passes/autodiff.hpp"

#include <algorithm>
#include <span>
#include "core/fail.hpp"
#include "ir/backprop.hpp"
#include "ops/tensor/add.hpp"
#include "ops/tensor/rearrange.hpp"

namespace convolt {
namespace {

/// The outputs that have a gradient.
std::span<const ValueId> results_of(const Node& node) {
  return std::span(node.outputs).first(node.op->has_several_results ? node.outputs.size() : 1);
}

/// For each value, whether it depends on a source.
std::vector<bool> depend_on(const Graph& graph, const std::vector<ValueId>& sources) {
  std::vector<bool> depends(graph.values.size());
  for (const ValueId source : sources) depends[source] = true;
  for (const Node& node : graph.nodes) {
    for (const ValueId input : node.inputs) {
      if (input == no_value || !depends[input]) continue;
      for (const ValueId result : results_of(node)) {
        if (result != no_value) depends[result] = true;
      }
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

/// Returns `gradient` under `binding`: itself, or a copy if it `is_given` or bound already.
ValueId bound_gradient(Graph& graph, ValueId gradient, const std::string& binding, bool is_given) {
  Value& value = graph.values[gradient];
  if (!is_given && !value.is_bound()) value.binding = binding;
  if (value.binding == binding) return gradient;
  const ValueId copy = graph.add_value(graph.type(gradient), binding);
  graph.nodes.push_back({&convert_op, {}, {gradient}, {copy}, Segment::backward});
  return copy;
}

}  // namespace

ValueIds differentiate(Graph& graph, const ValueIds& outputs, const ValueIds& output_gradients,
                       const ValueIds& sources) {
  const std::vector<bool> wanted = depend_on(graph, sources);
  Gradients gradients(graph);
  for (std::size_t i = 0; i < outputs.size(); ++i)
    gradients.contribute(outputs[i], output_gradients[i]);

  for (auto i = std::ssize(graph.nodes) - 1; i >= 0; --i) {
    const Node node = graph.nodes[i];
    std::vector<bool> wants;
    bool wants_any = false;
    for (const ValueId input : node.inputs) {
      wants.push_back(input != no_value && wanted[input]);
      wants_any = wants_any || wants.back();
    }
    if (node.segment != Segment::forward || !wants_any) continue;
    ValueIds dy;
    for (const ValueId result : results_of(node)) dy.push_back(gradients.total(result, node.layer));
    if (std::ranges::count(dy, no_value) == std::ssize(dy)) continue;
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
  for (const ValueId source : sources) {
    ValueId total = gradients.total(source, {});
    if (total != no_value && graph.values[source].is_bound()) {
      total = bound_gradient(graph, total, gradient_binding(graph.values[source].binding),
                             std::ranges::count(output_gradients, total) > 0);
    }
    results.push_back(total);
  }
  return results;
}

}  // namespace convolt
