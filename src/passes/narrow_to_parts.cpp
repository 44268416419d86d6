#include "passes/narrow_to_parts.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "ops/formula/formula.hpp"
#include "ops/nn/activation.hpp"
#include "ops/nn/linear.hpp"
#include "ops/tensor/add.hpp"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/multiply.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/scale.hpp"

namespace convolt {
namespace {

/// `size` neighbouring places, out of the `total` along one of the axes after the channels.
struct AxisPart {
  int64_t axis;
  int64_t first;
  int64_t size;
  int64_t total;

  bool operator==(const AxisPart&) const = default;

  /// Not for an operand that is repeated along the axis, or that holds only the part already.
  bool cuts(const TensorType& type) const {
    return type.rank() > axis && type.shape[axis] == total;
  }
};

/// Whether each position of its result follows from the same position of its inputs, by a rule
/// that holds for all. Dropout isn't among them, since its mask depends on the position.
bool treats_positions_alike(const Node& node) {
  const std::array ops{&linear_op, &formula_op, &activation_op, &add_op, &multiply_op, &scale_op};
  return std::ranges::count(ops, node.op) > 0 && node.outputs.size() == 1;
}

/// How much of each value is read, found from the graph's end.
class Demand {
 public:
  Demand(const Graph& graph, const ValueIds& kept) : graph_(graph) {
    for (const ValueId value : kept) note(value, std::nullopt);
    for (const Node& node : std::views::reverse(graph.nodes)) {
      const std::optional<AxisPart> part = node.op == &split_op ? taken(node) : computed(node);
      for (const ValueId input : node.inputs)
        note(input, part && part->cuts(graph.type(input)) ? part : std::nullopt);
    }
  }

  bool is_read(ValueId value) const { return read_.contains(value); }

  /// The part of its result that a node has to compute, if that will do.
  std::optional<AxisPart> computed(const Node& node) const {
    if (!treats_positions_alike(node) || graph_.values[node.output()].is_bound()) return {};
    return read_.at(node.output());
  }

 private:
  /// The only part of a split that is read. One of over half wouldn't pay for its copies.
  std::optional<AxisPart> taken(const Node& split) const {
    const auto is_wanted = [&](ValueId value) { return is_read(value); };
    const auto [axis, sizes] = split.attrs.get<SplitSettings>();
    if (axis < 2 || std::ranges::count_if(split.outputs, is_wanted) != 1) return {};
    const auto slot = std::ranges::find_if(split.outputs, is_wanted) - split.outputs.begin();
    const AxisPart part{axis, std::reduce(sizes.begin(), sizes.begin() + slot), sizes[slot],
                        graph_.type(split.input()).shape[axis]};
    return 2 * part.size <= part.total ? std::optional(part) : std::nullopt;
  }

  void note(ValueId value, const std::optional<AxisPart>& part) {
    if (value == no_value) return;
    std::optional<AxisPart>& known = read_.try_emplace(value, part).first->second;
    if (known != part) known.reset();
  }

  const Graph& graph_;
  std::map<ValueId, std::optional<AxisPart>> read_;  ///< No part means all of the value.
};

ValueId add_split(Graph& graph, ValueId whole, const AxisPart& part, const Node& reader) {
  SplitSettings settings{part.axis, {part.first, part.size, part.total - part.first - part.size}};
  std::erase(settings.sizes, 0);
  Node split{&split_op, settings, {whole}, {}, reader.segment, reader.layer};
  graph.infer_outputs(split);
  return graph.nodes.emplace_back(std::move(split)).output(part.first == 0 ? 0 : 1);
}

}  // namespace

void narrow_to_parts(Graph& graph, const ValueIds& kept) {
  const Demand demand(graph, kept);
  const auto saves_products = [&](const Node& node) {
    return node.op == &linear_op && demand.computed(node);
  };
  if (std::ranges::none_of(graph.nodes, saves_products)) return;

  std::vector<bool> is_narrowed(graph.values.size());
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (const std::optional<AxisPart> part = demand.computed(node)) {
      for (ValueId& input : node.inputs) {
        if (part->cuts(graph.type(input))) input = add_split(graph, input, *part, node);
      }
      graph.values[node.output()].type.shape[part->axis] = part->size;
      is_narrowed[node.output()] = true;
    } else if (node.op == &split_op && is_narrowed[node.input()]) {
      std::erase_if(node.outputs, [&](ValueId value) { return !demand.is_read(value); });
      node.op = &reshape_op;
      node.attrs = ReshapeSettings{without_batch(graph.type(node.input()).shape)};
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace convolt
