#include "session/inference_graph.hpp"

#include "ops/tensor/rearrange.hpp"
#include "passes/expand_attention.hpp"
#include "passes/lower.hpp"
#include "passes/pad_channels.hpp"
#include "passes/prune.hpp"
#include "passes/regions.hpp"

namespace convolt {

Graph inference_graph(const Module& module, const Target& target, const Types& examples,
                      const ValueIds& values, const TestAugmentation& views,
                      const Metrics* metrics) {
  Graph graph;
  const ValueIds inputs =
      BatchLoader(graph, LoadSettings::of(views)).inputs(module, examples, target.dtype);
  ValueIds results = lowered_values(lower(graph, module, inputs, {.dtype = target.dtype}), values);
  prune(graph, results);
  const bool summarizes = metrics != nullptr && metrics->summarizes();
  if (summarizes) results = metrics->summarize(graph, results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (summarizes) {
      graph.values[results[i]].binding = binding::output(i);
    } else {
      expose(graph, results[i], binding::output(i), Segment::forward);
    }
  }
  expand_attention(graph, target.fusions);
  if (includes(target.fusions, Fusion::channel_padding)) pad_channels(graph, {}, false);
  fuse(graph, target.fusions, false);
  fuse_formulas(graph, target.fusions);
  return graph;
}

void expose(Graph& graph, ValueId value, const std::string& binding, Segment segment) {
  const ValueId copy = graph.add_value(for_host(graph.type(value)), binding);
  graph.nodes.push_back({&convert_op, {}, {value}, {copy}, segment});
}

}  // namespace convolt
