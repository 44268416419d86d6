#include "passes/region.hpp"

#include <algorithm>
#include <map>

#include "ops/formula/formula.hpp"

namespace convolt {
namespace {

/// Beyond these, a kernel runs out of registers or of streams that the hardware fetches ahead.
constexpr std::size_t most_instructions = 96;
constexpr std::size_t most_operands = 16;

}  // namespace

std::optional<Region> Region::of(const Graph& graph, const Node& node) {
  // The other segments write values in place, or values that a second segment writes too.
  if (node.op->formula == nullptr ||
      (node.segment != Segment::forward && node.segment != Segment::backward &&
       node.segment != Segment::input_gradient)) {
    return {};
  }
  const Problem problem = graph.problem(node);
  std::optional<Formula> formula = problem.formula();
  if (!formula) return {};
  Region region{std::move(*formula), domain_of(problem)};
  for (const TensorType& output : problem.outputs) {
    if (Ints axes = summed_axes(output, region.domain); !axes.empty()) region.summed = axes;
  }
  return region;
}

std::optional<RegionNode> spliced(const Graph& graph, const RegionNode& first,
                                  const RegionNode& second, const ValueIds& dropped) {
  ValueIds inputs = first.node.inputs;
  inputs.insert(inputs.end(), second.node.inputs.begin(), second.node.inputs.end());
  Types types;
  for (const ValueId input : inputs) types.push_back(graph.type(input));
  FormulaBuilder builder(types);
  std::map<ValueId, Term> known;
  for (int slot = 0; slot < std::ssize(inputs); ++slot)
    known.emplace(inputs[slot], builder.input(slot));

  ValueIds outputs;
  Terms results;
  for (const RegionNode* part : {&first, &second}) {
    const auto& [node, region] = *part;
    Terms operands;
    for (const ValueId input : node.inputs) operands.push_back(known.at(input));
    const Terms terms = builder.splice(region.formula, operands, region.domain[1]);
    for (int slot = 0; slot < std::ssize(region.formula.outputs); ++slot) {
      const ValueId output = node.output(slot);
      known.insert_or_assign(output, terms[region.formula.outputs[slot]]);
      if (std::ranges::count(dropped, output) > 0) continue;
      outputs.push_back(output);
      results.push_back(known.at(output));
    }
  }
  const std::string name = first.region.formula.name + "+" + second.region.formula.name;
  Node node = formula_node(builder.finish(name, results), inputs, outputs);
  node.segment = second.node.segment;
  node.layer = second.node.layer.empty() ? first.node.layer : second.node.layer;

  std::optional<Region> region = Region::of(graph, node);
  // A broadcast that is summed again has lost its size.
  if (!region || region->domain != second.region.domain ||
      region->formula.instructions.size() > most_instructions ||
      node.inputs.size() + node.outputs.size() > most_operands) {
    return {};
  }
  return RegionNode{std::move(node), std::move(*region)};
}

}  // namespace convolt
