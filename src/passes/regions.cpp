#include "passes/regions.hpp"

#include <algorithm>

#include "passes/expand_norms.hpp"
#include "passes/inline_formulas.hpp"
#include "passes/region.hpp"

namespace convolt {
namespace {

bool has(const ValueIds& values, ValueId value) { return std::ranges::count(values, value) > 0; }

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
      ValueIds dropped = graph_.nodes[first].outputs;
      std::erase_if(dropped, [&](ValueId value) { return !is_read_only_by(value, second); });
      std::optional<RegionNode> both = spliced(graph_, {graph_.nodes[first], region_at(first)},
                                               {graph_.nodes[second], region_at(second)}, dropped);
      if (!both) continue;
      remove(first);
      remove(second);
      graph_.nodes[*place] = std::move(both->node);
      regions_[*place] = std::move(both->region);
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

void fuse_formulas(Graph& graph, const std::vector<Rewrite>& rules) {
  if (includes(rules, Rewrite::norm_formulas)) {
    expand_group_norms(graph);
    expand_batch_norms(graph);
  }
  if (includes(rules, Rewrite::inlining)) inline_formulas(graph);
  if (includes(rules, Rewrite::regions)) fuse_regions(graph);
}

}  // namespace convolt
