#include "passes/inline_formulas.hpp"

#include <algorithm>
#include <set>

#include "passes/region.hpp"

namespace convolt {
namespace {

/// About as many as fit into the time that the memory takes for an element.
constexpr int64_t most_repeated_instructions = 20;

bool is_cheap(const Formula& formula) {
  const auto computes = [](const Instruction& one) { return !one.operands.empty(); };
  return std::ranges::none_of(formula.instructions, &Instruction::reduces) &&
         std::ranges::count_if(formula.instructions, computes) <= most_repeated_instructions;
}

class Inliner {
 public:
  explicit Inliner(Graph& graph) : graph_(graph), readers_(graph.values.size()) {
    for (int place = 0; place < std::ssize(graph.nodes); ++place) enter(place);
  }

  void run() {
    for (Node& node : graph_.nodes) {
      if (inline_into_readers(node)) node.op = nullptr;
    }
    std::erase_if(graph_.nodes, [](const Node& node) { return node.op == nullptr; });
  }

 private:
  void enter(int place) {
    for (const ValueId input : graph_.nodes[place].inputs) {
      if (input != no_value) readers_[input].insert(place);
    }
  }

  int64_t large_inputs(const RegionNode& one) const {
    const std::set<ValueId> inputs(one.node.inputs.begin(), one.node.inputs.end());
    return std::ranges::count_if(inputs, [&](ValueId value) {
      return graph_.type(value).size() == element_count(one.region.domain);
    });
  }

  bool inline_into_readers(const Node& node) {
    std::optional<Region> region = Region::of(graph_, node);
    if (!region || region->formula.outputs.size() != 1 || !is_cheap(region->formula)) return false;
    const ValueId value = node.output();
    if (graph_.values[value].is_bound() || graph_.type(value).shape != region->domain) return false;
    const RegionNode maker{node, std::move(*region)};

    const std::set<int> places = readers_[value];
    std::vector<Node> replacements;
    for (const int place : places) {
      std::optional<Region> own = Region::of(graph_, graph_.nodes[place]);
      if (!own || own->domain != maker.region.domain) return false;
      // Between two segments of the backward pass, the caller may change the gradients.
      if (node.segment != Segment::forward && graph_.nodes[place].segment != node.segment)
        return false;
      const RegionNode reader{graph_.nodes[place], std::move(*own)};
      std::optional<RegionNode> both = spliced(graph_, maker, reader, {value});
      if (!both || large_inputs(*both) > large_inputs(reader)) return false;
      replacements.push_back(std::move(both->node));
    }
    for (auto next = replacements.begin(); const int place : places) {
      graph_.nodes[place] = std::move(*next++);
      enter(place);
    }
    return !places.empty();
  }

  Graph& graph_;
  std::vector<std::set<int>> readers_;  ///< By value.
};

}  // namespace

void inline_formulas(Graph& graph) { Inliner(graph).run(); }

}  // namespace convolt
