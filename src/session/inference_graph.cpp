#include "session/inference_graph.hpp"

#include <algorithm>

#include "ops/formula/formula.hpp"
#include "ops/input/fit_frame.hpp"
#include "ops/tensor/rearrange.hpp"
#include "passes/expand_attention.hpp"
#include "passes/lower.hpp"
#include "passes/narrow_to_parts.hpp"
#include "passes/pad_channels.hpp"
#include "passes/pair_products.hpp"
#include "passes/prune.hpp"
#include "passes/regions.hpp"

namespace convolt {
namespace {

/// A last formula may bring values into their own units, such as prices or pixels, which are too
/// large or too fine for 16 bits.
void widen_last_formulas(Graph& graph, const ValueIds& results) {
  for (const Node& node : graph.nodes) {
    const ValueId value = node.output();
    if (node.op != &formula_op || std::ranges::count(results, value) == 0) continue;
    const auto reads_it = [&](const Node& other) {
      return std::ranges::count(other.inputs, value) > 0;
    };
    DType& dtype = graph.values[value].type.dtype;
    if (size_of(dtype) == 2 && std::ranges::none_of(graph.nodes, reads_it)) dtype = DType::f32;
  }
}

}  // namespace

Graph inference_graph(const Module& module, const Target& target, const Types& examples,
                      const ValueIds& values, const Pipeline& pipeline) {
  Graph graph;
  if (pipeline.fits_frame) {
    const ValueId plan = graph.bound(binding::frame, {DType::u8, {sizeof(FramePlan)}});
    graph.nodes.push_back(
        {&fit_frame_op, {}, {plan}, {graph.bound(binding::input(), examples[0])}});
  }
  const ValueIds inputs =
      BatchLoader(graph, LoadSettings::of(pipeline.views)).inputs(module, examples, target.dtype);
  ValueIds results = lowered_values(lower(graph, module, inputs, {.dtype = target.dtype}), values);
  prune(graph, results);
  if (includes(target.rewrites, Rewrite::narrowing)) narrow_to_parts(graph, results);
  widen_last_formulas(graph, results);
  const bool is_postprocessed = !pipeline.postprocessing.name.empty();
  if (is_postprocessed) results = pipeline.postprocessing.add_nodes(graph, results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (is_postprocessed) {
      graph.values[results[i]].binding = binding::output(i);
    } else {
      expose(graph, results[i], binding::output(i), Segment::forward);
    }
  }
  expand_attention(graph, target.rewrites);
  if (includes(target.rewrites, Rewrite::channel_padding)) pad_channels(graph, {}, false);
  fuse(graph, target.rewrites, false);
  if (includes(target.rewrites, Rewrite::product_pair)) pair_products(graph);
  fuse_formulas(graph, target.rewrites);
  return graph;
}

void expose(Graph& graph, ValueId value, const std::string& binding, Segment segment) {
  const ValueId copy = graph.add_value(for_host(graph.type(value)), binding);
  graph.nodes.push_back({&convert_op, {}, {value}, {copy}, segment});
}

}  // namespace convolt
