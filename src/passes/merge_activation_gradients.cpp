#include "passes/merge_activation_gradients.hpp"

#include <algorithm>

#include "ops/nn/activation.hpp"
#include "ops/nn/conv.hpp"
#include "ops/nn/linear.hpp"
#include "passes/prune.hpp"

namespace convolt {
namespace {

/// The data gradient that makes an activation gradient's dy, if the two are to be merged.
Node* tiny_data_grad_for(Graph& graph, const Node& activation_grad) {
  const ValueId dy = activation_grad.input();
  const auto maker = std::ranges::find(graph.nodes, dy, [](const Node& n) { return n.output(); });
  if (maker == graph.nodes.end() || maker->segment != activation_grad.segment) return nullptr;
  if (maker->op != &conv_data_grad_op && maker->op != &linear_data_grad_op) return nullptr;
  return is_tiny_product(graph.problem(*maker)) && has_one_reader(graph, dy) ? &*maker : nullptr;
}

}  // namespace

void merge_activation_gradients(Graph& graph) {
  for (auto node = graph.nodes.begin(); node != graph.nodes.end(); ++node) {
    Node* data_grad = node->op == &activation_grad_op ? tiny_data_grad_for(graph, *node) : nullptr;
    if (data_grad == nullptr) continue;
    const Node sum = detach_sums(*node);
    node->op = data_grad->op == &conv_data_grad_op ? &activated_conv_data_grad_op
                                                   : &activated_linear_data_grad_op;
    node->attrs.merge(data_grad->attrs);
    node->inputs = {data_grad->input(0), data_grad->input(Weighted::weight), node->input(1)};
    node->layer = data_grad->layer;
    *data_grad = {};
    if (sum.output() != no_value) node = graph.nodes.insert(node + 1, sum);
  }
  std::erase_if(graph.nodes, [](const Node& node) { return node.op == nullptr; });
}

}  // namespace convolt
