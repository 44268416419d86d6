#include "passes/expand_attention.hpp"

#include <utility>

#include "ops/nn/attention.hpp"
#include "ops/nn/softmax.hpp"
#include "ops/tensor/batched_product.hpp"
#include "ops/tensor/concat.hpp"
#include "ops/tensor/rearrange.hpp"
#include "ops/tensor/scale.hpp"

namespace convolt {
namespace {

void expand(Graph& graph, const Node& node) {
  const auto add = [&](const OpDef& op, Attrs attrs, ValueIds inputs) {
    Node added{&op, std::move(attrs), std::move(inputs), {}, node.segment, node.layer};
    graph.infer_outputs(added);
    return graph.nodes.emplace_back(std::move(added)).outputs;
  };
  const Attention a = Attention::of(graph.problem(node));
  ValueIds parts = add(split_op, SplitSettings{1, Ints(3, a.channels())}, node.inputs);
  // Each head becomes an example.
  for (ValueId& part : parts)
    part = add(reshape_op, ReshapeSettings{{a.depth, a.tokens}}, {part})[0];
  parts[0] = add(scale_op, ScaleSettings{a.scale()}, {parts[0]})[0];
  const ValueIds scores =
      add(batched_product_op, BatchedProduct{.transposed_b = true}, {parts[0], parts[1]});
  const ValueIds weights = add(softmax_op, SoftmaxSettings{1, false}, scores);
  const ValueIds mixed = add(batched_product_op, BatchedProduct{}, {weights[0], parts[2]});
  add(reshape_op, ReshapeSettings{without_batch(graph.type(node.output()).shape)}, mixed);
  graph.nodes.back().outputs = {node.output()};
}

}  // namespace

void expand_attention(Graph& graph, const std::vector<Fusion>& rules) {
  if (includes(rules, Fusion::attention)) return;
  const auto stays = [&](const Node& node) {
    return includes(rules, Fusion::tensor_core_attention) &&
           suits_tensor_cores(graph.problem(node));
  };
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op == &attention_op && !stays(node)) {
      expand(graph, node);
    } else {
      graph.nodes.push_back(std::move(node));
    }
  }
}

}  // namespace convolt
