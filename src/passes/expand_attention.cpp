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
  const int64_t examples = a.batch * a.heads;
  // Each head becomes an example. Queries, keys and values are sorted out in one copy, since each
  // alone would touch only a part of every cache line.
  ValueIds all = add(reshape_op, ReshapeSettings{{3, a.heads, a.depth, a.tokens}}, node.inputs);
  all = add(permute_op, PermuteSettings{{1, 0, 2, 3, 4}}, all);
  all = add(reshape_op, ReshapeSettings{{a.depth, a.tokens}}, all);
  ValueIds parts = add(split_op, SplitSettings{0, Ints(3, examples)}, all);
  parts[0] = add(scale_op, ScaleSettings{a.scale()}, {parts[0]})[0];
  const ValueIds scores =
      add(batched_product_op, BatchedProduct{.transposed_b = true}, {parts[0], parts[1]});
  const ValueIds weights = add(softmax_op, SoftmaxSettings{1, false}, scores);
  ValueIds mixed = add(batched_product_op, BatchedProduct{}, {weights[0], parts[2]});
  mixed = add(reshape_op, ReshapeSettings{{a.heads, a.depth, a.tokens}}, mixed);
  add(reshape_op, ReshapeSettings{without_batch(graph.type(node.output()).shape)}, mixed);
  graph.nodes.back().outputs = {node.output()};
}

}  // namespace

void expand_attention(Graph& graph, const std::vector<Rewrite>& rules) {
  if (includes(rules, Rewrite::attention)) return;
  const auto stays = [&](const Node& node) {
    return includes(rules, Rewrite::tensor_core_attention) &&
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
