#pragma once

#include <algorithm>

#include "ops/formula/formula.hpp"

namespace convolt {

/// Writes formulas over some of a graph's values, of which any may be left out.
class FormulaWriter {
 public:
  FormulaWriter(const Graph& graph, ValueIds values)
      : values_(std::move(values)), builder_(types_of(graph, values_)) {}

  Term operator[](ValueId value) {
    return builder_.input(static_cast<int>(std::ranges::find(values_, value) - values_.begin()));
  }

  Term plus(Term term, ValueId value) { return value == no_value ? term : term + (*this)[value]; }

  /// In the segment and the layer of `source`.
  Node finish(const Node& source, std::string name, const Terms& results, ValueIds outputs) {
    Node node =
        formula_node(builder_.finish(std::move(name), results), values_, std::move(outputs));
    node.segment = source.segment;
    node.layer = source.layer;
    return node;
  }

 private:
  static Types types_of(const Graph& graph, const ValueIds& values) {
    Types types;
    for (const ValueId value : values) types.push_back(graph.type(value));
    return types;
  }

  ValueIds values_;
  FormulaBuilder builder_;
};

}  // namespace convolt
