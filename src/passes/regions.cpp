#include "passes/regions.hpp"

#include <algorithm>
#include <map>

#include "ops/formula/formula.hpp"

namespace convolt {
namespace {

/// Beyond these, a kernel runs out of registers or of streams that the hardware fetches ahead.
constexpr std::size_t most_instructions = 96;
constexpr std::size_t most_operands = 16;

bool has(const ValueIds& values, ValueId value) { return std::ranges::count(values, value) > 0; }

/// A node with its formula.
struct Region {
  Formula formula;
  Shape domain;
  Ints summed;  ///< The axes along which some of its outputs are summed.

  static std::optional<Region> of(const Graph& graph, const Node& node) {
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
};

/// What two nodes have to share to be merged.
enum class Link {
  result,  ///< The second reads an output of the first.
  input,   ///< Both read one tensor of the domain's size.
};

/// Walks the nodes in order, and merges each with earlier ones for as long as it can.
class Merger {
 public:
  Merger(Graph& graph, Link link)
      : graph_(graph),
        link_(link),
        readers_(graph.values.size()),
        writer_(graph.values.size(), -1) {
    for (int i = 0; i < std::ssize(graph.nodes); ++i) {
      regions_.push_back(Region::of(graph, graph.nodes[i]));
      // Only its last outputs can be left out, and its formula has none for those.
      if (regions_.back()) std::erase(graph.nodes[i].outputs, no_value);
      enter(i);
    }
  }

  void run() {
    for (int i = 0; i < std::ssize(graph_.nodes); ++i) {
      for (std::optional<int> place = i; place && regions_[*place];) place = merge_earlier(*place);
    }
    std::erase_if(graph_.nodes, [](const Node& node) { return node.op == nullptr; });
  }

 private:
  void enter(int place) {
    for (const ValueId input : graph_.nodes[place].inputs) {
      if (input != no_value) readers_[input].push_back(place);
    }
    for (const ValueId output : graph_.nodes[place].outputs) {
      if (output != no_value) writer_[output] = place;
    }
  }

  void remove(int place) {
    for (const ValueId input : graph_.nodes[place].inputs) std::erase(readers_[input], place);
    graph_.nodes[place] = {};
    regions_[place].reset();
  }

  /// Returns where the merged node stands, if there is one.
  std::optional<int> merge_earlier(int second) {
    for (const int first : partners_of(second)) {
      const std::optional<int> place = place_for(first, second);
      if (!place) continue;
      Node node = merged(first, second);
      std::optional<Region> region = Region::of(graph_, node);
      // A broadcast that is summed again has lost its size.
      if (!region || region->domain != domain_at(second) ||
          region->formula.instructions.size() > most_instructions ||
          node.inputs.size() + node.outputs.size() > most_operands) {
        continue;
      }
      remove(first);
      remove(second);
      graph_.nodes[*place] = std::move(node);
      regions_[*place] = std::move(region);
      enter(*place);
      return place;
    }
    return {};
  }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): callers know that there is one
  const Region& region_at(int place) const { return regions_[place].value(); }
  const Shape& domain_at(int place) const { return region_at(place).domain; }

  /// The nearest first.
  std::vector<int> partners_of(int second) const {
    std::vector<int> places;
    for (const ValueId input : graph_.nodes[second].inputs) {
      if (link_ == Link::result) {
        places.push_back(writer_[input]);
      } else if (graph_.type(input).size() == element_count(domain_at(second))) {
        places.insert(places.end(), readers_[input].begin(), readers_[input].end());
      }
    }
    std::erase_if(places,
                  [&](int first) { return first < 0 || first >= second || !fit(first, second); });
    std::ranges::sort(places, std::greater());
    return places;
  }

  bool fit(int first, int second) const {
    if (!regions_[first] || graph_.nodes[first].segment != graph_.nodes[second].segment)
      return false;
    const Region& a = region_at(first);
    const Region& b = region_at(second);
    if (a.domain != b.domain) return false;
    if (!a.summed.empty() && !b.summed.empty() && a.summed != b.summed) return false;
    // A sum is ready only once its kernel has ended.
    return std::ranges::none_of(graph_.nodes[first].outputs, [&](ValueId output) {
      return has(graph_.nodes[second].inputs, output) &&
             !summed_axes(graph_.type(output), a.domain).empty();
    });
  }

  /// That of the first node if the second's other inputs exist there. Or else that of the second,
  /// if nothing needs the first's outputs earlier.
  std::optional<int> place_for(int first, int second) const {
    if (std::ranges::all_of(graph_.nodes[second].inputs,
                            [&](ValueId input) { return writer_[input] <= first; })) {
      return first;
    }
    if (std::ranges::all_of(graph_.nodes[first].outputs, [&](ValueId output) {
          return std::ranges::all_of(readers_[output],
                                     [&](int reader) { return reader >= second; });
        })) {
      return second;
    }
    return {};
  }

  Node merged(int first, int second) const {
    const Node& a = graph_.nodes[first];
    const Node& b = graph_.nodes[second];
    ValueIds inputs = a.inputs;
    inputs.insert(inputs.end(), b.inputs.begin(), b.inputs.end());
    Types types;
    for (const ValueId input : inputs) types.push_back(graph_.type(input));
    FormulaBuilder builder(types);
    std::map<ValueId, Term> known;
    for (int slot = 0; slot < std::ssize(inputs); ++slot)
      known.emplace(inputs[slot], builder.input(slot));

    ValueIds outputs;
    Terms results;
    for (const int place : {first, second}) {
      const Node& node = graph_.nodes[place];
      const Formula& formula = region_at(place).formula;
      Terms operands;
      for (const ValueId input : node.inputs) operands.push_back(known.at(input));
      const Terms terms = builder.splice(formula, operands, domain_at(place)[1]);
      for (int slot = 0; slot < std::ssize(formula.outputs); ++slot) {
        const ValueId output = node.output(slot);
        known.insert_or_assign(output, terms[formula.outputs[slot]]);
        if (is_read_only_by(output, second)) continue;
        outputs.push_back(output);
        results.push_back(known.at(output));
      }
    }
    const std::string name = region_at(first).formula.name + "+" + region_at(second).formula.name;
    Node node = formula_node(builder.finish(name, results), inputs, outputs);
    node.segment = b.segment;
    node.layer = b.layer.empty() ? a.layer : b.layer;
    return node;
  }

  bool is_read_only_by(ValueId value, int place) const {
    return !graph_.values[value].is_bound() && !readers_[value].empty() &&
           std::ranges::count(readers_[value], place) == std::ssize(readers_[value]);
  }

  Graph& graph_;
  Link link_;
  std::vector<std::optional<Region>> regions_;  ///< By node.
  std::vector<std::vector<int>> readers_;       ///< By value.
  std::vector<int> writer_;                     ///< By value: the last one, or -1.
};

}  // namespace

void fuse_regions(Graph& graph) {
  // To pass a result on saves a write and a read, so that comes before saving just a read.
  Merger(graph, Link::result).run();
  Merger(graph, Link::input).run();
}

}  // namespace convolt
